//! Reads a sparse matrix in Matrix Market's coordinate format as the inputs of a product over compressed rows.

use super::sizes::check_memory;
use crate::files::{read_text_bytes, refusal};
use crate::input::Input;
use loopsmith_engine::{Error, Interface, Program, Result, Values};
use std::collections::BTreeMap;
use std::path::Path;

const MAX_MEBIBYTES: usize = 4096;

struct Matrix {
    rows: usize,
    columns: usize,
    /// Row, column and value, from 0 and sorted.
    entries: Vec<(usize, usize, f64)>,
}

fn read(path: &Path) -> Result<Matrix> {
    // Only comments may have other letters than ASCII, in whatever encoding.
    let bytes = read_text_bytes(path, MAX_MEBIBYTES)?;
    let text = String::from_utf8_lossy(&bytes);
    let refusal = |line: usize, message: &str| refusal(path, line, message);
    let banner = text.lines().next().unwrap_or_default().to_lowercase();
    let (has_values, mirror) = match banner.split_whitespace().collect::<Vec<_>>()[..] {
        [
            "%%matrixmarket",
            "matrix",
            "coordinate",
            field @ ("real" | "double" | "integer" | "pattern"),
            symmetry @ ("general" | "symmetric" | "skew-symmetric"),
        ] => (field != "pattern", (symmetry != "general").then_some(if symmetry == "symmetric" { 1.0 } else { -1.0 })),
        _ => {
            return Err(refusal(
                1,
                "the first line must be `%%MatrixMarket matrix coordinate`, then real, integer or pattern, then general, symmetric or skew-symmetric",
            ));
        }
    };
    let mut lines =
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('%'));
    let (first, sizes) = lines.next().unwrap_or((1, ""));
    let sizes: Option<Vec<usize>> =
        sizes.split_whitespace().map(|word| word.parse::<u32>().ok().map(|it| it as usize)).collect();
    let Some(&[rows @ 1..=0x7fff_ffff, columns @ 1..=0x7fff_ffff, count @ 1..=0x7fff_ffff]) =
        sizes.as_deref().filter(|it| mirror.is_none() || it.first() == it.get(1))
    else {
        return Err(refusal(
            first,
            "this line must have the numbers of rows, columns and entries, all above 0; a symmetric matrix is square",
        ));
    };
    // A start and a result for each row, a factor for each column, and a column and a value for each entry.
    let numbers = 2 * rows + columns + 2 * count * if mirror.is_some() { 2 } else { 1 };
    check_memory((numbers * size_of::<f64>()) as f64)
        .map_err(|why| refusal(first, &format!("{why}; use a smaller matrix")))?;
    let (mut entries, mut seen) = (Vec::new(), 0);
    for (number, line) in lines {
        let mut words = line.split_whitespace();
        let mut index =
            |most: usize| words.next()?.parse::<usize>().ok().filter(|it| (1..=most).contains(it)).map(|it| it - 1);
        let place = index(rows).zip(index(columns));
        let value =
            if has_values { words.next().and_then(|it| it.replace(['D', 'd'], "e").parse().ok()) } else { Some(1.0) };
        let (Some((row, column)), Some(value), None) = (place, value, words.next()) else {
            return Err(refusal(
                number,
                &format!(
                    "an entry is a row from 1 to {rows}, a column from 1 to {columns}, and a value unless the matrix is a pattern"
                ),
            ));
        };
        entries.push((row, column, value));
        entries.extend(mirror.filter(|_| row != column).map(|sign| (column, row, sign * value)));
        seen += 1;
    }
    if seen != count {
        return Err(refusal(first, &format!("this line says {count} entries, and the file has {seen}")));
    }
    entries.sort_by_key(|(row, column, _)| (*row, *column));
    Ok(Matrix { rows, columns, entries })
}

/// Adds the matrix in `path` to `inputs` as files in `scratch`, and to `sizes` what follows from it.
pub fn add_matrix(
    path: &Path,
    program: &Program,
    regions: &[Interface],
    scratch: &Path,
    sizes: &mut Values,
    inputs: &mut BTreeMap<String, Input>,
) -> anyhow::Result<()> {
    let Some((names, region)) =
        program.regions.iter().zip(regions).find_map(|(own, it)| Some((own.matrix_names()?, it)))
    else {
        let wanted = "`matrix` needs loops over compressed rows, as in `for (p = start[r]; p < start[r + 1]; p++) y[r] += value[p] * x[column[p]]`";
        return Err(Error::refused(wanted).at(regions[0].place.clone()).into());
    };
    let Matrix { rows, columns, entries } = read(path)?;
    let starts = (0..=rows).map(|row| entries.partition_point(|entry| entry.0 < row) as f64).collect();
    let parts: [(String, Vec<f64>); 3] = [
        (names.starts, starts),
        (names.columns, entries.iter().map(|entry| entry.1 as f64).collect()),
        (names.values, entries.iter().map(|entry| entry.2).collect()),
    ];
    for (name, numbers) in parts {
        let file = scratch.join(format!("matrix-{name}.npy"));
        npyz::to_file_1d(&file, numbers)?;
        inputs.insert(name, Input::File(file));
    }
    names.rows.into_iter().for_each(|name| _ = sizes.entry(name).or_insert(rows as i64));
    // The lengths of the files then correct this for the matrix's own arrays.
    sizes.extend(region.measured.iter().skip(1).step_by(2).map(|greatest| (greatest.clone(), columns as i64 - 1)));
    Ok(())
}
