//! The spellings that OTLP/JSON and its writers have for numbers, enums and bytes.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::fields::{Value, to_zigzag};
use super::schema::Kind;

/// The error says what was wanted.
pub fn scalar(kind: Kind, text: &[u8]) -> Result<Value<'static>, &'static str> {
    let text = str::from_utf8(text).unwrap_or_default();
    let signed = |number: i64| Value::Varint(number as u64);
    let (value, wanted) = match kind {
        Kind::Bool => (
            text.parse::<bool>().ok().map(|b| signed(b.into())),
            "true or false",
        ),
        Kind::Uint32 => (
            integer::<u32>(text).map(|n| signed(n.into())),
            "a 32-bit count",
        ),
        Kind::Uint64 => (
            integer(text).map(Value::Varint),
            "an unsigned 64-bit integer",
        ),
        Kind::Sint32 => (
            integer(text).map(to_zigzag).map(Value::Varint),
            "a 32-bit integer",
        ),
        Kind::Sfixed64 => (
            integer::<i64>(text).map(|n| Value::Fixed64(n as u64)),
            "a 64-bit integer",
        ),
        Kind::Fixed32 => (
            integer(text).map(Value::Fixed32),
            "an unsigned 32-bit integer",
        ),
        Kind::Fixed64 => (
            integer(text).map(Value::Fixed64),
            "an unsigned 64-bit integer",
        ),
        Kind::Double => {
            let double = text.parse::<f64>().ok();
            (
                double.map(|double| Value::Fixed64(double.to_bits())),
                "a number",
            )
        }
        Kind::Enum(prefix, names) => {
            let name = text.strip_prefix(prefix).unwrap_or(text);
            let by_name = || {
                names
                    .iter()
                    .position(|known| known.eq_ignore_ascii_case(name))
            };
            let number = integer::<i32>(text).or_else(|| Some(by_name()? as i32));
            (
                number.map(|n| signed(n.into())),
                "an integer or a known name",
            )
        }
        _ => (integer(text).map(signed), "a 64-bit integer"),
    };
    value.ok_or(wanted)
}

pub fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let config =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let is_url_safe = memchr::memchr2(b'-', b'_', text).is_some();
    let alphabet = if is_url_safe { &URL_SAFE } else { &STANDARD };
    GeneralPurpose::new(alphabet, config).decode(text).ok()
}

/// Also reads whole numbers written as `1.0` or `1e3`, and never through a float.
fn integer<T: std::str::FromStr>(text: &str) -> Option<T> {
    if let Ok(plain) = text.parse() {
        return Some(plain);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = exponent
        .parse::<i32>()
        .ok()?
        .checked_sub(fraction.len() as i32)?;
    let scale = 10i128.checked_pow(shift.unsigned_abs())?;
    let value = match shift >= 0 {
        true => digits.checked_mul(scale)?,
        false => (digits % scale == 0).then_some(digits / scale)?,
    };
    value.to_string().parse().ok()
}
