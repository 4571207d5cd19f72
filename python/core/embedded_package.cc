// Puts the package's archive into a program. runners/python/python_process.h declares the two
// names.
asm(".pushsection .rodata\n"
    ".global gridmark_python_package, gridmark_python_package_end\n"
    "gridmark_python_package:\n"
    ".incbin \"" GRIDMARK_PACKAGE_ARCHIVE
    "\"\n"
    "gridmark_python_package_end:\n"
    ".popsection\n");
