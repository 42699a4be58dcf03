//! Kubernetes quantities. They are kept as written and only turned into numbers to be compared.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Map, Share, Text};

/// Quantities by resource name.
pub type Resources = Map<Quantity>;

impl Resources {
    /// Takes each of the offered amounts that is new, or for which `is_better(new, held)` holds.
    pub fn absorb(&mut self, offered: &Self, is_better: fn(f64, f64) -> bool) {
        let is_taken = |(name, new): &&(Text, Quantity)| {
            let held = self.get(name).and_then(Quantity::value);
            new.value().is_some_and(|new| held.is_none_or(|held| is_better(new, held)))
        };
        let mut taken = offered.iter().filter(is_taken).peekable();
        if taken.peek().is_some() {
            *self = self.iter().chain(taken).cloned().collect();
        }
    }
}

/// A Kubernetes quantity such as `250m` or `512Mi`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[schema(value_type = String)]
pub struct Quantity(pub Text);

/// The two that VPA sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    Cpu,
    Memory,
}

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|resource| resource.name() == name)
    }

    /// In cores or bytes. To upstream, zero is the same as none.
    pub fn of(self, amounts: &Resources) -> Option<f64> {
        amounts.get(self.name())?.value().filter(|value| *value > 0.0)
    }

    /// Down to whole millicores or bytes, as upstream does with a request that it has scaled.
    pub fn floor(self, value: f64) -> f64 {
        let units = if self == Self::Cpu { 1e3 } else { 1.0 };
        (value * units + 1e-4).floor() / units
    }

    /// Rounded for people: the recommender writes memory in bytes.
    pub fn show(self, value: f64) -> String {
        const MIB: f64 = 1_048_576.0;
        // An integer is written several times faster than a float.
        let whole = |amount: f64| amount.round_ties_even() as i64;
        match self {
            Self::Cpu if value.fract() == 0.0 => whole(value).to_string(),
            Self::Cpu => format!("{}m", whole(value * 1_000.0)),
            Self::Memory if value < 1_024.0 => whole(value).to_string(),
            Self::Memory if value < MIB => format!("{}Ki", whole(value / 1_024.0)),
            Self::Memory if value % (1_024.0 * MIB) == 0.0 => format!("{}Gi", whole(value / MIB / 1_024.0)),
            Self::Memory if value >= 10_240.0 * MIB => format!("{:.1}Gi", value / MIB / 1_024.0),
            Self::Memory => format!("{}Mi", whole(value / MIB)),
        }
    }

    /// `cpu 250m, memory 512Mi`, or `nothing`.
    pub fn show_all(amounts: &Resources) -> String {
        let shown = Self::ALL.into_iter().filter_map(|it| Some(format!("{it} {}", it.show(it.of(amounts)?))));
        Some(itertools::join(shown, ", ")).filter(|it| !it.is_empty()).unwrap_or_else(|| "nothing".into())
    }
}

impl Quantity {
    /// In cores or bytes; `None` if the text is no quantity.
    pub fn value(&self) -> Option<f64> {
        let text = self.0.as_str();
        let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        let number = text.strip_suffix(suffix)?;
        let binary = |power: i32| Some(number.parse::<f64>().ok()? * 1024f64.powi(power));
        // Parsing the exponent with the digits rounds once, so that 100m is exactly 0.1.
        let decimal = |exponent: i32| match (number.parse::<u32>(), exponent) {
            // Most quantities are such, and both operands are then exact, so these round once too.
            (Ok(whole), 0..=18) => Some(f64::from(whole) * 10_u64.pow(exponent.unsigned_abs()) as f64),
            (Ok(whole), -9..0) => Some(f64::from(whole) / 10_u64.pow(exponent.unsigned_abs()) as f64),
            (_, 0) => number.parse().ok(),
            _ => format!("{number}e{exponent}").parse().ok(),
        };
        let value = match suffix {
            "n" => decimal(-9),
            "u" => decimal(-6),
            "m" => decimal(-3),
            "" => decimal(0),
            "k" => decimal(3),
            "M" => decimal(6),
            "G" => decimal(9),
            "T" => decimal(12),
            "P" => decimal(15),
            "E" => decimal(18),
            "Ki" => binary(1),
            "Mi" => binary(2),
            "Gi" => binary(3),
            "Ti" => binary(4),
            "Pi" => binary(5),
            "Ei" => binary(6),
            _ => decimal(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
        };
        value.filter(|value| value.is_finite())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(TextOrNumber)
        } else {
            Text::deserialize(deserializer).map(Self)
        }
    }
}

/// Manifests write `cpu: 1` as often as `cpu: "1"`.
struct TextOrNumber;

impl serde::de::Visitor<'_> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 250m or 512Mi")
    }

    fn visit_str<E>(self, text: &str) -> Result<Quantity, E> {
        Ok(Quantity(text.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Quantity, E> {
        Ok(Quantity(number.to_string().into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Quantity, E> {
        Ok(Quantity(number.to_string().into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Quantity, E> {
        Ok(Quantity(number.to_string().into()))
    }
}

impl Share for Quantity {
    fn share(&mut self, other: &Self) {
        self.0.share(&other.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Option<f64> {
        Quantity(text.into()).value()
    }

    #[test]
    fn every_suffix_family_has_its_value() {
        for (text, expected) in [
            ("100m", 0.1),
            ("1.5", 1.5),
            ("+.5", 0.5),
            ("262144k", 262_144_000.0),
            ("2Gi", 2_147_483_648.0),
            ("12e3", 12_000.0),
            ("1E", 1e18),
            ("1E-3", 0.001),
        ] {
            assert_eq!(value(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn other_text_has_none() {
        for text in ["", "m", "1K", "1 Gi", "1GB", "1.2.3", "1e", "1e999", "NaN", "inf", "--1"] {
            assert_eq!(value(text), None, "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2_000))]

        #[test]
        fn any_text_is_finite_or_refused(text in "[-+.0-9eEKMGimé ]{0,12}") {
            assert!(value(&text).is_none_or(f64::is_finite));
        }
    }
}
