/* Arm's MPS2 board with a Cortex-M4, as QEMU has it. */
MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text*)
    *(.rodata*)
  } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  .data : ALIGN(4) {
    data_start = .;
    *(.data*)
    data_end = .;
  } > RAM AT > FLASH
  data_image = LOADADDR(.data);

  .bss : {
    bss_start = .;
    *(.bss*)
    bss_end = .;
  } > RAM

  /* The C library's heap starts here. */
  end = ALIGN(8);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
