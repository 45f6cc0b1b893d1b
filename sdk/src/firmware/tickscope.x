/* The table of sites, which is never loaded. tickscope_core::firmware::site specifies it.
   With plain SECTIONS it would come first, and a runtime's empty section after it would lose its address. */
OVERWRITE_SECTIONS
{
  .tickscope 0 (INFO) :
  {
    LONG(1)
    *(.tickscope.sites)
    *(.tickscope.descriptions)
  }
}

/* What the build's identity is worked out from. */
__tickscope_table_size = SIZEOF(.tickscope);
__tickscope_code_start = (ADDR(.text) + 3) & ~3;
__tickscope_code_end = (ADDR(.text) + SIZEOF(.text)) & ~3;
