//! GPU work on the same timeline as scopes.
