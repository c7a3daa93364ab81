# Applies the stored recipe at build time, so that only matmul.c and its recipe are kept under version control.
TUNE ?= tune
# The flags of the recipe's `build` line.
CFLAGS = -O2 -ftree-vectorize -march=native -fopenmp -fno-math-errno -ffp-contract=fast

all: main libmatmul.so

%_tuned.c %_tuned.h: %.c %.recipe.yaml
	$(TUNE) apply $*.c --recipe $*.recipe.yaml -o $*_tuned.c --header $*_tuned.h

main: main.c matmul_tuned.c matmul_tuned.h
	$(CC) $(CFLAGS) main.c matmul_tuned.c -o $@ -lm

libmatmul.so: matmul_tuned.c
	$(CC) $(CFLAGS) -shared -fPIC $< -o $@ -lm

clean:
	$(RM) main libmatmul.so matmul_tuned.c matmul_tuned.h

.PHONY: all clean
