/* GNU ld puts these last. In a script that is given as a library it allows no wildcard or operator but by INCLUDE. */
SECTIONS { .tickscope 0 (INFO) : { INCLUDE tickscope-table.x } }
INCLUDE tickscope-build.x
