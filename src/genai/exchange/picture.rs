//! A picture that came within a message, in a format that can hold no script.

const MAX_BASE64_BYTES: usize = 8 << 20;
/// How each format's first bytes look in Base64.
const FORMATS: [(&str, &str); 4] = [
    ("iVBORw0KGg", "png"),
    ("/9j/", "jpeg"),
    ("R0lGOD", "gif"),
    ("UklGR", "webp"),
];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Picture {
    /// A `data:` URL, with the type that the bytes show, whichever the sender named.
    pub url: String,
}

impl Picture {
    /// From Base64 in either alphabet, bare or in a `data:` URL. `None` if it was cut short.
    pub fn read(text: &str) -> Option<Self> {
        let base64 = match text.strip_prefix("data:") {
            Some(inline) => inline.split_once(";base64,")?.1,
            None => text,
        };
        if base64.len() > MAX_BASE64_BYTES || !base64.bytes().all(is_base64_digit) {
            return None;
        }
        let base64 = base64.replace('-', "+").replace('_', "/");
        let (_, format) = FORMATS.iter().find(|(it, _)| base64.starts_with(it))?;
        // Sound in WAVE begins as WebP does, but for its bytes from the ninth on.
        if *format == "webp" && base64.get(12..16) != Some("RUJQ") {
            return None;
        }
        let url = format!("data:image/{format};base64,{base64}");
        Some(Self { url })
    }
}

/// Of either alphabet, or the padding.
pub fn is_base64_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_=".contains(&byte)
}
