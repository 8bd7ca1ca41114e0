// R looks for this symbol, and calling into Rust from it keeps the linker from dropping the library.
void R_init_rollfit_extendr(void *dll);

void R_init_rollfit(void *dll) {
  R_init_rollfit_extendr(dll);
}
