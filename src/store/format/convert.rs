//! Conversion between the model and its records, field by field.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_bytes::ByteBuf;

use crate::model::{List, Map, Quantity, Text, Time};

/// The stored form of `M`.
pub trait Record<M> {
    fn of(model: &M) -> Self;

    fn model(self) -> M;
}

/// Declares a record whose fields or variants have the names of the model's. The conversions name
/// every one, so a change to the model does not compile until someone has decided how it is stored.
/// The fields after `without` came later, and are stored elsewhere.
macro_rules! record {
    (struct $name:ident: $model:ident { $($field:ident: $type:ty),* $(,)? } $(without $($later:ident),+)?) => {
        #[derive(Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),* }

        impl Record<model::$model> for $name {
            fn of(model: &model::$model) -> Self {
                Self { $($field: Record::of(&model.$field)),* }
            }

            fn model(self) -> model::$model {
                model::$model { $($field: self.$field.model(),)* $($($later: Default::default()),+)? }
            }
        }
    };
    (enum $name:ident: $model:ident {
        $($variant:ident $(($value:ident: $type:ty))? $({ $($field:ident: $field_type:ty),* })?),* $(,)?
    }) => {
        #[derive(Serialize, Deserialize)]
        pub enum $name { $($variant $(($type))? $({ $($field: $field_type),* })?),* }

        impl Record<model::$model> for $name {
            fn of(model: &model::$model) -> Self {
                match model {
                    $(model::$model::$variant $(($value))? $({ $($field),* })? =>
                        Self::$variant $((Record::of($value)))? $({ $($field: Record::of($field)),* })?),*
                }
            }

            fn model(self) -> model::$model {
                match self {
                    $(Self::$variant $(($value))? $({ $($field),* })? =>
                        model::$model::$variant $(($value.model()))? $({ $($field: $field.model()),* })?),*
                }
            }
        }
    };
}

pub(in crate::store) use record;

macro_rules! convert {
    ($($record:ty: $model:ty = $of:expr, $back:expr;)*) => {$(
        impl Record<$model> for $record {
            fn of(model: &$model) -> Self {
                ($of)(model)
            }

            fn model(self) -> $model {
                ($back)(self)
            }
        }
    )*};
}

convert! {
    bool: bool = Clone::clone, Into::into;
    i64: i64 = Clone::clone, Into::into;
    u64: u64 = Clone::clone, Into::into;
    String: String = Clone::clone, Into::into;
    String: Cow<'static, str> = ToString::to_string, Into::into;
    Text: Text = Clone::clone, Into::into;
    Map<Text>: Map<Text> = Clone::clone, Into::into;
    Map<Quantity>: Map<Quantity> = Clone::clone, Into::into;
    Text: Quantity = |quantity: &Quantity| quantity.0.clone(), Quantity;
    ByteBuf: Bytes = |bytes: &Bytes| ByteBuf::from(bytes.to_vec()), |bytes: ByteBuf| bytes.into_vec().into();
    ByteBuf: List<u8> = |bytes: &List<u8>| ByteBuf::from(bytes.to_vec()), |bytes: ByteBuf| bytes.as_slice().into();
    u64: Duration = |span: &Duration| span.as_millis().try_into().unwrap_or(u64::MAX), Duration::from_millis;
    i64: Time = |time: &Time| time.0, Time;
    ByteBuf: Vec<u8> = |bytes: &Vec<u8>| ByteBuf::from(bytes.clone()), ByteBuf::into_vec;
}

impl<M, R: Record<M>> Record<Option<M>> for Option<R> {
    fn of(model: &Option<M>) -> Self {
        model.as_ref().map(R::of)
    }

    fn model(self) -> Option<M> {
        self.map(R::model)
    }
}

impl<M, R: Record<M>> Record<Arc<M>> for Box<R> {
    fn of(model: &Arc<M>) -> Self {
        Self::new(R::of(model))
    }

    fn model(self) -> Arc<M> {
        Arc::new(R::model(*self))
    }
}

impl<M, R: Record<M>> Record<Box<M>> for Box<R> {
    fn of(model: &Box<M>) -> Self {
        Self::new(R::of(model))
    }

    fn model(self) -> Box<M> {
        Box::new(R::model(*self))
    }
}

impl<M: Clone, R: Record<M>> Record<List<M>> for Vec<R> {
    fn of(model: &List<M>) -> Self {
        model.iter().map(R::of).collect()
    }

    fn model(self) -> List<M> {
        self.into_iter().map(R::model).collect()
    }
}

impl<M, R: Record<M>> Record<Result<M, String>> for Result<R, String> {
    fn of(model: &Result<M, String>) -> Self {
        model.as_ref().map(R::of).map_err(Clone::clone)
    }

    fn model(self) -> Result<M, String> {
        self.map(R::model)
    }
}

impl<M, R: Record<M>> Record<Vec<M>> for Vec<R> {
    fn of(model: &Vec<M>) -> Self {
        model.iter().map(R::of).collect()
    }

    fn model(self) -> Vec<M> {
        self.into_iter().map(R::model).collect()
    }
}

impl<A, B, RA: Record<A>, RB: Record<B>> Record<(A, B)> for (RA, RB) {
    fn of((a, b): &(A, B)) -> Self {
        (RA::of(a), RB::of(b))
    }

    fn model(self) -> (A, B) {
        (self.0.model(), self.1.model())
    }
}

impl<K: Ord, V, RK: Record<K>, RV: Record<V>> Record<BTreeMap<K, V>> for Vec<(RK, RV)> {
    fn of(model: &BTreeMap<K, V>) -> Self {
        model.iter().map(|(key, value)| (RK::of(key), RV::of(value))).collect()
    }

    fn model(self) -> BTreeMap<K, V> {
        self.into_iter().map(Record::<(K, V)>::model).collect()
    }
}

/// For `serde(serialize_with)` and its inverse, where a type of the store's own has a model field.
pub mod as_record {
    use serde::de::DeserializeOwned;
    use serde::{Deserializer, Serialize, Serializer};

    use super::Record;

    pub fn serialize<R: Record<M> + Serialize, M, S: Serializer>(model: &M, out: S) -> Result<S::Ok, S::Error> {
        R::of(model).serialize(out)
    }

    pub fn deserialize<'de, R: Record<M> + DeserializeOwned, M, D: Deserializer<'de>>(from: D) -> Result<M, D::Error> {
        R::deserialize(from).map(R::model)
    }
}
