//! An API server's answer to one request for a list.

use super::client::{Fault, Incoming, senseless};
use super::framing::{Framing, Item, ListMetadata};

/// A page, or a whole list.
pub struct ListBody {
    incoming: Incoming,
    pub framing: Framing,
    /// An item that was read to get at the metadata.
    first: Option<Item>,
}

impl ListBody {
    /// Reads as far as the first item.
    pub async fn begin(incoming: Incoming) -> Result<Self, Fault> {
        let mut answer = Self { incoming, framing: Framing::default(), first: None };
        answer.first = answer.next().await?;
        Ok(answer)
    }

    pub async fn next(&mut self) -> Result<Option<Item>, Fault> {
        loop {
            let Self { incoming, framing, first } = self;
            let item = first
                .take()
                .map_or_else(|| framing.next(&mut incoming.buffer, incoming.is_at_end), |it| Ok(Some(it)))?;
            if item.is_some() || incoming.is_at_end {
                return Ok(item);
            }
            incoming.read_more().await?;
        }
    }

    /// A page is read at once, so that a slow store cannot make the server cut it off.
    pub async fn into_page(mut self) -> Result<ListPage, Fault> {
        let (mut items, mut bytes) = (Vec::new(), 0);
        while let Some(item) = self.next().await? {
            bytes += item.size();
            items.push(item);
        }
        let metadata = self.framing.metadata.ok_or_else(|| senseless("it is no list"))?;
        Ok(ListPage { metadata, bytes_per_item: bytes / items.len().max(1), items: items.into_iter() })
    }
}

pub struct ListPage {
    pub metadata: ListMetadata,
    pub items: std::vec::IntoIter<Item>,
    pub bytes_per_item: usize,
}

impl ListPage {
    pub fn token(&self) -> Option<&str> {
        self.metadata.r#continue.as_deref().filter(|token| !token.is_empty())
    }
}
