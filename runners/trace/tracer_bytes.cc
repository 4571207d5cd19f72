// Holds the tracer's library as bytes.
asm(R"(
  .section .rodata.gridmark_tracer, "a"
  .globl gridmark_tracer_begin, gridmark_tracer_end
  .hidden gridmark_tracer_begin, gridmark_tracer_end
gridmark_tracer_begin:
  .incbin ")" GRIDMARK_TRACER_FILE R"("
gridmark_tracer_end:
  .previous
)");
