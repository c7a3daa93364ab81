//! `tune replay`: runs a strategy against recorded times, and prints the rows that it visits.

use crate::cli::Replay;
use crate::recorded::{Table, warm_start};
use anyhow::Result;
use loopsmith_search::{Domain, Observation, Search, Tally};

pub fn run(arguments: &Replay) -> Result<()> {
    let (table, options) = (Table::load(&arguments.table)?, &arguments.strategy);
    let domain = table.domain();
    let earlier = warm_start(options.warm_start.as_deref(), [(domain.parameters(), &[][..])].into_iter())?.concat();
    let mut search = Search::new(options.strategy(), &domain, options.seed, Vec::new(), earlier);
    let (mut out, mut tally) = (csv::Writer::from_writer(std::io::stdout().lock()), Tally::default());
    let mut print = |cells: &[String]| {
        out.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => std::io::Error::other(format!("{other:?}")),
        })?;
        out.flush()
    };
    print(&table.header)?;
    loop {
        let room = options.goal().room(&tally).min(arguments.batch.into());
        let batch: Vec<_> = (0..room).map_while(|_| search.ask()).collect();
        if batch.is_empty() {
            return Ok(());
        }
        for point in batch {
            let row = &table.rows[domain.position(&point).expect("a search proposes only allowed points")];
            print(&row.cells)?;
            tally.add(row.seconds);
            search.tell(point, Observation { seconds: row.seconds, ..Observation::default() });
        }
    }
}
