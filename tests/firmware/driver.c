#include "driver.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kGuardBytes = 1024, kJunk = 0xA5 };

static FILE *inputs, *outputs;
static uint8_t *block, *arena;
static size_t arena_bytes;

static void check(int holds, const char* failure) {
  if (holds) return;
  fprintf(stderr, "%s\n", failure);
  _exit(1);
}

static int is_junk(const uint8_t* bytes, size_t count) {
  while (count > 0 && bytes[count - 1] == kJunk) --count;
  return count == 0;
}

void* open_arena(size_t bytes, size_t (*reset)(void*, size_t)) {
  arena_bytes = bytes;
  block = malloc(bytes + 2 * kGuardBytes + 16);
  check(block != NULL, "no memory");
  memset(block, kJunk, bytes + 2 * kGuardBytes + 16);
  arena = block + kGuardBytes + -(uintptr_t)block % 16;
  check(reset(arena, bytes - 1) == bytes, "a small arena was taken");
  check(reset(arena + 4, bytes) == bytes, "an unaligned arena was taken");
  check(is_junk(arena, bytes), "a refused arena was written");
  check(reset(arena, bytes) == 0, "the arena was refused");
  return arena;
}

void close_arena(void) {
  check(is_junk(arena - kGuardBytes, kGuardBytes) && is_junk(arena + arena_bytes, kGuardBytes), "a guard was written");
  free(block);
}

static void check_port(const uint8_t* port, size_t bytes) {
  check(port >= arena && port + bytes <= arena + arena_bytes && (uintptr_t)port % 16 == 0, "a port is misplaced");
}

void feed(void* input, size_t bytes) {
  check_port(input, bytes);
  check(fread(input, 1, bytes, inputs) == bytes, "the inputs ended");
}

void emit(const void* output, size_t bytes) {
  check_port(output, bytes);
  check(fwrite(output, 1, bytes, outputs) == bytes, "cannot write");
}

#ifdef __arm__
/* With `-icount shift=0` an instruction takes a nanosecond, and the board's timer counts down at 25 MHz. */
void measure(void (*run)(void*)) {
  enum { kStackWords = 4096, kInstructionsInTick = 40 };
  volatile uint32_t *const timer = (volatile uint32_t*)0x40000000, *top;
  int words = kStackWords;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (int at = 1; at <= kStackWords; ++at) top[-at] = 0xA5A5A5A5;
  timer[1] = timer[2] = UINT32_MAX;
  timer[0] = 1;
  run(arena);
  const uint32_t ticks = UINT32_MAX - timer[1];
  while (words > 0 && top[-words] == 0xA5A5A5A5) --words;
  printf("%lu %d\n", ticks * kInstructionsInTick, 4 * words);
}
#else
void measure(void (*run)(void*)) { run(arena); }
#endif

int main(void) {
  inputs = fopen("inputs.bin", "rb");
  outputs = fopen("outputs.bin", "wb");
  check(inputs != NULL && outputs != NULL, "cannot open the files");
  run_models();
  return fclose(inputs) != 0 || fclose(outputs) != 0;
}
