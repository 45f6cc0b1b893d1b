/* The table of sites, which is never loaded. tickscope_core::firmware::site specifies it. */
LONG(2)
*(.tickscope.sites)
*(.tickscope.descriptions)
KEEP(*(.tickscope.installation))
