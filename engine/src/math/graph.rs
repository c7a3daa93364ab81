//! The strongly connected components of a graph of dependences.

/// Merges the `nodes` that lie on a cycle, and sorts them so that all dependences run forwards. Ties keep their order.
pub fn components(nodes: Vec<Vec<usize>>, precedes: impl Fn(usize, usize) -> bool) -> Vec<Vec<usize>> {
    let has_edge = |from: &[usize], to: &[usize]| from.iter().any(|a| to.iter().any(|b| precedes(*a, *b)));
    let mut reaches: Vec<Vec<bool>> =
        nodes.iter().map(|a| nodes.iter().map(|b| a == b || has_edge(a, b)).collect()).collect();
    for via in 0..nodes.len() {
        let onward = reaches[via].clone();
        reaches
            .iter_mut()
            .filter(|row| row[via])
            .for_each(|row| row.iter_mut().zip(&onward).for_each(|(own, next)| *own |= next));
    }
    let (mut left, mut sorted): (Vec<usize>, _) = ((0..nodes.len()).collect(), Vec::new());
    while let Some(next) =
        left.iter().copied().find(|own| left.iter().all(|other| !reaches[*other][*own] || reaches[*own][*other]))
    {
        sorted.push(left.extract_if(.., |other| reaches[*other][next]).flat_map(|at| nodes[at].clone()).collect());
    }
    sorted
}
