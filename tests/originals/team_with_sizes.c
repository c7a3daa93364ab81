// A team calls this, and its sizes are in a table.
int points[2];
double field[400][400];
void relax(double rate) {
  int i, j;
#pragma omp for schedule(static) nowait
  for (i = 0; i < points[0]; i++)
    for (j = 0; j < points[1]; j++) field[i][j] += rate * j;
}
