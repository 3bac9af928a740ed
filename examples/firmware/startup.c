/* Starts a Cortex-M. Files and the exit status reach the host by semihosting. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
void initialise_monitor_handles(void);
int main(void);

static void on_reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; /* Switches the floating-point unit on. */
  __asm__ volatile("dsb; isb" ::: "memory");
#endif
  memcpy(data_start, data_image, (size_t)(data_end - data_start));
  memset(bss_start, 0, (size_t)(bss_end - bss_start));
  initialise_monitor_handles();
  const int status = main();
  fflush(NULL);
  _exit(status);
}

static void on_fault(void) {
  fputs("the processor faulted\n", stderr);
  _exit(3);
}

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {on_reset, on_fault, on_fault}};
