//! The payload of [`crate::record::Record::Gpu`].
