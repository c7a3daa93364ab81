// cuda python: tile_by_index(["i", "j", "k"], [16, 8, 4], {"l1_control": "ii", "l2_control": "jj", "l3_control": "kk"}, ["ii", "jj", "kk", "i", "j", "k"], None); tile_by_index(["i"], [4], {"l1_control": "iii"}, ["ii", "jj", "kk", "i", "iii", "j", "k"], 1); cudaize(0, "product", {}, ["jj", "ii"], ["j", "i"], []); copy_to_shared("tx", "a", -16); copy_to_registers("kk", "c"); copy_to_texture("b"); unroll_to_depth(1); print(thread_dims(), block_indices(), cur_indices(0)) => (8, 4, 1) ('bx', 'by') ('by', 'bx', 'kk', 'ty', 'iii', 'tx', '', 'k')
// cuda python: permute(0, ["j", "i"]); tile7(0, 2, 8, 1, "i", "ii", counted); tile7(0, 4, 4, 3, "k", "kk", strided); rename_index(0, "i", "tx"); rename_index(0, "j", "bx"); datacopy_9arg((0, 4, "a", 2, "x", "y", False, 0, 1, 1, True)); datacopy_privatized((0, "kk", "c", 1, "tx")) => LS_a_shared
// cuda lua: tile_by_index({"j"}, {32}, {l1_control="jj", l1_tile="x"}, {"jj", "i", "x", "k"}, strided); normalize_index("x"); tail = split_with_alignment_by_index(0, "k", 4); distribute_by_index({0, tail}, "jj"); cudaize("product", {}, {block={"jj", "i"}, thread={"x"}}); cudaize(tail, "rest", {}, {block={"k"}, thread={}}); copy_to_constant("a") => loopsmith_constant
// cuda python: split_with_alignment_by_index(0, "k", 4); tile_by_index(["k"], [4], {"l1_control": "kk"}, ["kk", "k"]); tile3(0, 2, 1); cudaize(0, "product", {}, ["j"], ["i"], []); unroll_to_depth(1); print_idx(); print(block_dims(), thread_indices()) => s0: bx, tx, , kk,  s1: bx, tx, , k (-1, 1) ('tx',)
// refused cuda python: cudaize(0, "product", {}, ["i"], ["q"], []) => unknown index `q`
// refused cuda python: cudaize(0, "product", {}, ["i"], ["j"], []); copy_to_texture("c") => is written
// refused cuda python: cudaize(0, "product", {}, ["i"], ["j"], []); copy_to_shared("tx", "b", 1) => no fixed size
// refused cuda lua: tile_by_index({"i"}, {2048}, {l1_control="ii"}, {"ii", "i"}); cudaize("product", {}, {block={"ii"}, thread={"i"}}) => over CUDA's limit
void kernel(int n, float c[n][n], float a[n][n], float b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) kernel(n, FLOATS(n * n), FLOATS(n * n), FLOATS(n * n));
}
