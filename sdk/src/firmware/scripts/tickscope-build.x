/* What the build's identity is worked out from, as tickscope_core::firmware::BuildId specifies. */
__tickscope_code_start = (ADDR(.text) + 3) & ~3;
__tickscope_code_end = (ADDR(.text) + SIZEOF(.text)) & ~3;
__tickscope_code_words = (ABSOLUTE(__tickscope_code_end) - ABSOLUTE(__tickscope_code_start)) / 4;
__tickscope_code_passes = MIN(__tickscope_code_words / 256 + 1, 2046);
__tickscope_code_step = __tickscope_code_passes * 4;
__tickscope_first_build =
  (((SIZEOF(.tickscope) * 4099 + __tickscope_code_words) & 0x1fffff) << 11) | (__tickscope_code_passes + 1);
