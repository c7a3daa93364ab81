//! `tune replay` on each kind of table, and `tune count`.

use crate::support::Folder;
use serde_json::{Value, json};

/// Tile, unroll factor and milliseconds. The fastest is 48 with 4, and the largest fail.
fn rows() -> Vec<(i64, i64, Option<f64>)> {
    let row = |tile: i64, unroll: i64| {
        let time = 1.0 + (tile - 48).abs() as f64 / 32.0 + (unroll - 4).abs() as f64 / 4.0;
        (tile, unroll, (tile * unroll < 600).then_some(time))
    };
    (1..=32).flat_map(|tile| (1..=8).map(move |unroll| row(4 * tile, unroll))).collect()
}

fn csv() -> String {
    let line = |(tile, unroll, time): (i64, i64, Option<f64>)| {
        format!("{tile},{unroll},{}\n", time.map_or(String::new(), |time| time.to_string()))
    };
    "tile,unroll,time_ms\n".to_owned() + &rows().into_iter().map(line).collect::<String>()
}

#[test]
fn a_table_gives_the_same_visits_in_every_format() {
    let entry = |(tile, unroll, time): (i64, i64, Option<f64>)| {
        let time = time.map_or(json!("RuntimeFailedConfig"), Value::from);
        format!("\"{tile},{unroll}\": {},\n", json!({"tile": tile, "unroll": unroll, "time": time}))
    };
    let interrupted = "{\"tune_params_keys\": [\"tile\", \"unroll\"], \"cache\": {\n".to_owned()
        + &rows().into_iter().map(entry).collect::<String>();
    let result = |(tile, unroll, time): (i64, i64, Option<f64>)| {
        json!({"configuration": {"tile": tile, "unroll": unroll}, "invalidity": if time.is_some() { "correct" } else { "compile" },
            "measurements": [{"name": "time", "value": time.unwrap_or(0.0) * 1e3, "unit": ""}]})
    };
    let t4 =
        json!({"metadata": {"timeunit": "microseconds"}, "results": rows().into_iter().map(result).collect::<Value>()});
    let folder = Folder::with(&[
        ("clean.csv", &csv()),
        ("saved.csv", &format!("\u{feff}{},,\r\n", csv().replace('\n', "\r\n").replace(',', ", "))),
        ("semicolons.csv", &format!("sep=;\n{}", csv().replace(',', ";").replace('.', ","))),
        ("tabs.csv", &csv().replace(',', "\t")),
        ("cache.json", &interrupted),
        ("nan.json", &interrupted.replace("\"RuntimeFailedConfig\"", "NaN, \"GFLOP/s\": -Infinity")),
        ("t4.json", &t4.to_string()),
    ]);
    let visits = |table: &str| folder.run(&format!("tune replay {table} --seed 3 --trials 60"));
    let clean = visits("clean.csv");
    assert!(clean.starts_with("tile,unroll,time_ms\n") && clean.contains("\n48,4,1\n"), "{clean}");
    assert_eq!(clean.lines().count(), 61);
    for table in ["saved.csv", "semicolons.csv", "tabs.csv", "cache.json", "nan.json", "t4.json"] {
        assert_eq!(visits(table), clean, "{table}");
    }
}

#[test]
fn nan_inside_a_string_of_a_cache_is_text() {
    let cache = r#"{"tune_params_keys": ["fill"], "cache": {"a\"": {"fill": "NaN", "time": 2, "power": NaN}}}"#;
    assert_eq!(Folder::with(&[("cache.json", cache)]).run("tune replay cache.json"), "fill,time_ms\nNaN,2\n");
}

#[test]
fn a_replay_stops_at_a_target_or_without_progress_or_when_the_table_is_done() {
    let folder = Folder::with(&[("table.csv", &csv())]);
    let visits = |options: &str| folder.run(&format!("tune replay table.csv {options}"));
    assert!(visits("--strategy annealing --stop-at 1ms").ends_with("\n48,4,1\n"));
    assert_eq!(visits("--strategy exhaustive"), csv());
    assert!(visits("--strategy exhaustive --patience 9").ends_with("\n52,5,1.375\n"));
    assert_eq!(visits("--strategy genetic --batch 7").lines().count(), 257);
}

#[test]
fn a_warm_start_begins_at_the_nearest_point_to_the_best_of_the_other_table() {
    let other = "unroll,stage,tile,time_ms\n2,a,33,5\n3,a,49,4\n1,a,8,\n";
    let folder = Folder::with(&[("table.csv", &csv()), ("other.csv", other), ("alien.csv", "x,time_ms\n1,2\n")]);
    assert!(folder.run("tune replay table.csv --warm-start other.csv --trials 1").ends_with("\n48,3,1.25\n"));
    folder.fails("tune replay table.csv --warm-start alien.csv", 2, &["alien.csv: it has no time for any point"]);
}

#[test]
fn a_bad_table_is_refused_with_its_place_and_the_cause() {
    let tables = [
        ("tile time_ms\n4 1\n", "table:1: the first row must name the columns, `time_ms` among them, with commas"),
        ("tile;time_ms\n4;1,5\n8;1.250\n", "table:3: `1.250` has a point, and other times have decimal commas"),
        ("tile\ttime_ms\n4\t1,250\n", "table:2: `1,250` is not a time"),
        ("tile,time_ms\r\n4,1\r\n\r\n8,\"1,5\"\r\n", "table:4: `1,5` is not a time"),
        ("tile,time_ms\n4,1,2\n", "table:2: this row has 3 cells, and the header has 2"),
        ("tile,tile,time_ms\n", "table:1: two columns are named `tile`"),
        ("tile,time_ms\n", "there is no row"),
        ("{\n\"results\": [{\"configuration\": 4}]}", "table:2: this JSON cannot be read"),
        ("{}", "neither a Kernel Tuner cache"),
        ("{\"tune_params_keys\": [\"a\"], \"cache\": {\"1\": {\"a\": 1}}}", "the entry \"1\" has neither a number"),
    ];
    for (table, message) in tables {
        Folder::with(&[("table", table)]).fails("tune replay table", 2, &[message]);
    }
}

#[test]
fn a_space_is_counted_without_a_kernel() {
    let space = "parameters: {A: {from: 1, to: 10000}, B: {from: 1, to: 10000}, C: {from: 1, to: 10000}}\n\
                 constraints: [A == n, B + A < 10]\nrecipe: []";
    let folder = Folder::with(&[("space.yaml", space)]);
    assert_eq!(folder.run("tune count space.yaml --size n=4"), "50000 of 1000000000000 points meet the constraints\n");
    folder.fails("tune count space.yaml", 2, &["space.yaml:2: unknown parameter `n`"]);
    folder.write("space.yaml", space.replace("A == n", "A % (B - 1) == 0"));
    folder.fails("tune count space.yaml", 2, &["space.yaml:2: this constraint fails: it divides by zero"]);
    assert_eq!(folder.run("tune count tests/by_hand/rows.t1.json"), "5 of 6 points meet the constraints\n");
}
