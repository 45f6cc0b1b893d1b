//! Unwinds samples and names their functions, with the files that the program had loaded.

mod binary;
mod naming;
mod scope;
mod unwind;
