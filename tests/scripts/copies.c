// python: tile(0, 3, 8); tile(0, 2, 4, 2); datacopy(0, 3, "a"); unroll(1, 4, 4); pragma(1, 3, "GCC unroll 3"); print(num_statements()) => #pragma GCC unroll 3
// python: tile(0, 3, 8); datacopy(0, 2, "b"); unroll(1, 2, 2); print(num_statements()); unroll_extra(1, 3, 4); print(num_statements(), cur_indices(1)) => 5 9 ('k_tile', 'd0', 'd1')
// python: datacopy(0, 1, "c", fastest=0); permute(1, 1, [2, 1]); tile(1, 2, 4, 1); omp_for(1, 1); tile(2, 1, 0, 1); unroll(2, 2, 3); permute([2], [3, 2]); print(cur_indices(1)) => ('d0_tile', 'd1', 'd0')
// python: datacopy(0, 2, "c"); omp_for(2, 1); omp_for(2, 2); peel(1, 2, 2); split(2, 2, "L2 < 3"); print(num_statements()) => 6
// python: datacopy([(0, [2])], 2); tile(1, 1, 4); print(num_statements(), cur_indices(1)) => 2 ('i_tile', 'i', 'd1')
// python: tile(0, 3, 8, 3); datacopy(0, 4, "c"); print_code() => s1(t2,t4);       for(t8
// python: tail = split_with_alignment_by_index(0, "k", 8); tile(tail, 3, 4, 3); print_code() => <= 1; t6++)
// python: prefetch(0, 3, "b[k + 2][j]", 1) => , 1);
// cuda python: tile_by_index(["i", "k"], [8, 4], {"l1_control": "ii", "l2_control": "kk"}, ["ii", "j", "kk", "i", "k"], 1); cudaize(0, "product", {}, ["ii", "j"], ["i"], []); datacopy_9arg((0, 4, "a", 2, "x", "y", False, 0, 1, 1, True)); tile7(1, 5, 2, 4, "y", "yy", 1); tile3(1, 5, 5); rename_index(1, "x", "z"); permute(1, ["y", "z"]); print(cur_indices(1), find_cur_level(1, "z")) => 'kk', 'yy', 'y', '', 'z') 7
// python: scalar_expand_by_index(0, ["j", "k"], "RHS", 0, 8, 1); scalar_expand_by_index(1, ["k"], "b"); unroll(2, 3, 2); print_code() => s1(t2,t4,t6);     }   }   for(t4
// python: scalar_expand_by_index(0, ["k"], "c", 0, 0, 0); reduce_by_index(0, ["k"], "sum"); print(num_statements()) => LS_c_register
// cuda lua: tile_by_index({"k"}, {32}, {l1_control="kk"}, {"i", "j", "kk", "k"}); cudaize("product", {}, {block={"i", "j"}, thread={"k"}}); reduce_by_index({"tx"}, "sum", {"kk"}, {}) => loopsmith_across_lanes<loopsmith_fold_sum, 32>
// cuda lua: tile_by_index({"j", "k"}, {4, 8}, {l1_control="jj", l2_control="kk"}, {"kk", "i", "jj", "j", "k"}); scalar_expand_by_index({"k"}, "RHS", 1, 16, 1); cudaize("product", {}, {block={"i", "jj"}, thread={"k", "j"}}) => LS_value_expanded_own = *(double(*)[64])(loopsmith_shared
// refused python: datacopy(0, 2, "a"); unroll(1, 2, -1) => the factor is from 0
// refused python: datacopy(0, 1, "a"); tile(1, 1, 4, 2) => the control level is at most 1
// refused python: datacopy(0, 1, "a"); permute(1, 1, [1, 1]) => given twice
// refused python: datacopy(0, 2, "q") => unknown array in this loop `q`
// refused python: datacopy_privatized(0, 2, "a", [1]) => must ascend
// refused python: datacopy_privitized(0, 2, "q", [2]) => unknown array in this loop `q`
// refused cuda python: datacopy_9arg((0, 2, "a", 5, "x")) => that many names
// refused cuda python: cudaize(0, "product", {}, ["i"], ["j"], []); datacopy_9arg((0, 2, "b", 2, "x", "y", False, 0, 1, 1, True)) => no fixed size
// refused cuda python: cudaize(0, "product", {}, ["i"], ["j"], []); copy_to_registers("k", "a") => no fixed size
// refused cuda lua: cudaize("product", {}, {block={"i"}, thread={"j"}}); copy_to_constant("c") => is written
// refused python: prefetch(0, 3, "b[k + 2][j]", 4) => `locality` from 0 to 3
// refused python: scalar_expand_by_index(0, ["k"], "c") => would swap
// refused python: scalar_expand_by_index(0, ["k"], "q") => does not use `q`
// refused python: scalar_expand_by_index(0, ["k"], "a", 0, 0, 0) => only the right-hand side
void kernel(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) kernel(n, DOUBLES(n * n), DOUBLES(n * n), DOUBLES(n * n));
}
