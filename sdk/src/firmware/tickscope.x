/* The table of sites, which is never loaded. tickscope_core::firmware::site specifies it.
   It goes before `.text`, since LLD would not load an empty section that came straight after it. */
SECTIONS
{
  __tickscope_location = .;
  .tickscope 0 (INFO) :
  {
    LONG(2)
    *(.tickscope.sites)
    *(.tickscope.descriptions)
    KEEP(*(.tickscope.installation))
  }
  /* GNU ld would go on from the table's end. */
  . = __tickscope_location;
}
INSERT BEFORE .text;

/* What the build's identity is worked out from, as tickscope_core::firmware::BuildId specifies. */
__tickscope_code_start = (ADDR(.text) + 3) & ~3;
__tickscope_code_end = (ADDR(.text) + SIZEOF(.text)) & ~3;
__tickscope_code_words = (ABSOLUTE(__tickscope_code_end) - ABSOLUTE(__tickscope_code_start)) / 4;
__tickscope_code_passes = MIN(__tickscope_code_words / 256 + 1, 2046);
__tickscope_code_step = __tickscope_code_passes * 4;
__tickscope_first_build =
  (((SIZEOF(.tickscope) * 4099 + __tickscope_code_words) & 0x1fffff) << 11) | (__tickscope_code_passes + 1);
