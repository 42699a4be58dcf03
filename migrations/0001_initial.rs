//! Format 1, made from nothing: the trees, and the head of an empty log.

use crate::store::StoreError;
use crate::store::db::{Batch, Db};
use crate::store::head::Head;

pub fn migrate(_previous: Option<&Db>, next: &Db) -> Result<(), StoreError> {
    next.commit(&Batch::default(), Head::of_new_store())?;
    Ok(())
}
