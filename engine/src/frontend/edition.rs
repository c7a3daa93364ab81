//! Which loops a stored recipe or a run is for.

use serde::{Deserialize, Serialize};

/// Regions grow when the front end learns a construct, and then statements have other numbers. So what is stored says
/// by which edition it was read, and an earlier edition goes on refusing what it did not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edition {
    /// That of release 0.1.0.
    First,
    #[default]
    Second,
}

impl Edition {
    /// For stored data that names none.
    pub fn first() -> Edition {
        Edition::First
    }
}
