// Adds the sum of each row to `sums`, with a block for each ROWS rows. It is wrong unless THREADS is a power of two.
__global__ void rows(int n, const float *a, float *sums) {
  __shared__ float part[ROWS][THREADS];
  const int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * blockDim.y + y;
  float sum = 0;
  for (int j = x; i < n && j < n; j += THREADS) sum += a[i * n + j];
  part[y][x] = sum;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (x < half) part[y][x] += part[y][x + half];
  }
  if (x == 0 && i < n) sums[i] += SCALE * part[y][0];
}
