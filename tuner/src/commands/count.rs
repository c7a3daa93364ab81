//! `tune count`: how many points of a space meet its constraints.

use crate::by_hand::t1;
use crate::space::Space;
use crate::yaml;
use anyhow::Result;
use loopsmith_engine::Target;
use std::path::Path;

pub fn run(path: &Path, sizes: &[(String, i64)]) -> Result<()> {
    let mut root = yaml::load(path)?;
    if t1::is_t1(&root) {
        root = t1::search_space(&root)?;
    } else if !Space::has_recipe(&root) {
        return Err(root.error("this file has no parameters; `tune space FILE.c` prints the automatic ones").into());
    }
    let mut space = Space::read(&root, &root, Target::Cuda)?;
    space.known = space.sizes_with(sizes);
    space.check_names()?;
    let points = space.points();
    let count = points.count();
    points.check()?;
    let Some(count) = count else {
        return Err(root
            .error("the constraints tie too many values together to count; a search needs no count")
            .into());
    };
    let show = |count: f64| if count < 2f64.powi(53) { count.to_string() } else { format!("{count:.6e}") };
    super::print(format!("{} of {} points meet the constraints\n", show(count), show(points.volume())))
}
