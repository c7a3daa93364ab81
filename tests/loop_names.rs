//! What a loop is called has no bearing on the code, even if the name looks like one that a step makes.

use crate::support::Folder;

/// Each is a loop of the product below, and what it is called instead.
const NAMES: [(&str, &str); 6] =
    [("k", "k_tile"), ("i", "i_thread"), ("j", "j_jam"), ("j", "j_run"), ("k", "k_run"), ("j", "j_long")];

/// `$i`, `$j` and `$k` stand for the names of the loops, here and in the recipes.
const PRODUCT: &str = "void product(int n, float c[n][n], const float a[n][n], const float b[n][n]) {
  for (int $i = 0; $i < n; $i++)
    for (int $j = 0; $j < n; $j++)
      for (int $k = 0; $k < n; $k++)
        c[$i][$j] += a[$i][$k] * b[$k][$j];
}
";

/// The code for the product, with the loop `usual` called `name` in the source and `usual` again in the result.
fn code(target: &str, steps: &str, (usual, name): (&str, &str)) -> String {
    let spell = |text: &str| text.replace(&format!("${usual}"), name).replace('$', "");
    let folder = Folder::with(&[("product.c", &spell(PRODUCT)), ("recipe.yaml", &spell(&format!("recipe: {steps}")))]);
    folder.run(&format!("tune apply product.c --recipe recipe.yaml --target {target} -o out.c"));
    folder.read(if target == "cuda" { "out.cu" } else { "out.c" }).replace(name, usual)
}

#[track_caller]
fn assert_names_do_not_matter(target: &str, steps: &str) {
    let wanted = code(target, steps, ("i", "i"));
    for names in NAMES {
        assert!(
            code(target, steps, names) == wanted,
            "calling `{}` `{}` changes the code of {steps}",
            names.0,
            names.1
        );
    }
}

#[test]
fn a_register_tile_is_the_same_whatever_its_loops_are_called() {
    let steps = "[tile: {$k: 8}, vectorize: {loop: $j, width: 4}, unroll_and_jam: {$j: 2}, unroll_and_jam: {$i: 2}]";
    assert_names_do_not_matter("cpu", steps);
}

#[test]
fn a_kernel_is_the_same_whatever_its_loops_are_called() {
    let map = "map: {grid: [$i_tile, $j_tile], block: {$i: 4, $j: 4}, run: {$j: 2}}";
    assert_names_do_not_matter("cuda", &format!("[tile: {{$i: 4, $j: 8}}, {map}, unroll: {{$k: 2}}]"));
}

#[test]
fn a_renamed_loop_keeps_its_role() {
    let steps = |rename: &str| {
        format!("[vectorize: {{loop: $j, width: 4}}, unroll_and_jam: {{$j: 2}}, {rename} unroll_and_jam: {{$i: 2}}]")
    };
    let renamed = code("cpu", &steps("rename: {j: j0, j_jam: j0_copy},"), ("i", "i"));
    assert!(renamed.replace("j0_copy", "j_jam").replace("j0", "j") == code("cpu", &steps(""), ("i", "i")));
}

#[test]
fn a_plan_is_the_same_whatever_the_loops_are_called() {
    assert_names_do_not_matter("cpu", "[plan: {}]");
    assert_names_do_not_matter("cuda", "[plan: {block: [8, 8], rows: 2, columns: 2, tile_sum: 4}]");
}
