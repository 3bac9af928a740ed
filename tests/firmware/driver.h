/* Runs generated models on the host or on a Cortex-M. Inputs come from inputs.bin and outputs go to outputs.bin. */
#include <stddef.h>

/* A test writes this, of the calls below. */
void run_models(void);

/* An arena of exactly that size between guards, full of junk, after a reset. */
void* open_arena(size_t bytes, size_t (*reset)(void*, size_t));
void close_arena(void);

void feed(void* input, size_t bytes);
void emit(const void* output, size_t bytes);

/* On a Cortex-M, also prints the instructions and the bytes of stack that it took. */
void measure(void (*run)(void*));
