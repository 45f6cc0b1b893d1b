/* With plain SECTIONS the table would come first, and a runtime's empty section after it would lose its address. */
OVERWRITE_SECTIONS { .tickscope 0 (INFO) : { INCLUDE tickscope-table.x } }
INCLUDE tickscope-build.x
