//! OTLP's trace and common messages as tables, which the checker and both JSON converters follow.

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// Base64 in JSON.
    Bytes,
    /// Bytes of this length, which JSON writes as hex.
    Id(usize),
    Bool,
    Uint32,
    Uint64,
    /// Zigzag-coded.
    Sint32,
    Int64,
    Fixed32,
    Fixed64,
    Sfixed64,
    Double,
    /// The prefix of the names, and the names from 0 up.
    Enum(&'static str, &'static [&'static str]),
    /// An index into a table that only profiles have. Traces must treat it as absent.
    ProfilingIndex,
    /// A number that is not in use, and is ignored like an unknown one.
    Retired,
    Message(&'static Message),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub number: u32,
    /// As JSON spells it.
    pub name: &'static str,
    pub kind: Kind,
    pub repeated: bool,
    /// A member of the message's `oneof`, of which OTLP's messages have at most one.
    pub is_choice: bool,
}

impl Field {
    /// A list of numbers. In a checked request, they are all in one delimited value.
    #[inline]
    pub fn is_packed(&self) -> bool {
        self.repeated && matches!(self.kind, Kind::Uint64 | Kind::Fixed64 | Kind::Double)
    }
}

pub struct Message {
    pub name: &'static str,
    /// By number, from 1. The gaps are [`Kind::Retired`].
    pub fields: &'static [Field],
}

impl Message {
    #[inline]
    pub fn field(&self, number: u32) -> Option<&'static Field> {
        self.fields.get(number.wrapping_sub(1) as usize)
    }

    #[inline]
    pub fn is(&self, other: &Message) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Declares a message's table, and a module with its fields' numbers. List the fields in order of
/// number, each as `ONE`, `MANY` or `CHOICE`.
macro_rules! message {
    ($table:ident, $module:ident, $name:literal:
     $($constant:ident = $number:literal, $json:literal, $kind:expr, $count:ident;)*) => {
        pub static $table: $crate::wire::schema::Message = {
            use $crate::wire::schema::{Count, Field, Message, by_number};
            const LAST: usize = *[$($number),*].last().expect("a message has fields");
            Message {
                name: $name,
                fields: &by_number::<LAST>(&[$(Field {
                    number: $module::$constant,
                    name: $json,
                    kind: $kind,
                    repeated: matches!(Count::$count, Count::MANY),
                    is_choice: matches!(Count::$count, Count::CHOICE),
                }),*]),
            }
        };
        pub mod $module {
            $(pub const $constant: u32 = $number;)*
        }
    };
}
pub(super) use message;

#[expect(clippy::upper_case_acronyms, reason = "they stand out in the tables")]
pub(super) enum Count {
    ONE,
    MANY,
    CHOICE,
}

/// Fills the gaps, so that a field is found by its index.
pub(super) const fn by_number<const LAST: usize>(fields: &[Field]) -> [Field; LAST] {
    let mut all = [Field {
        number: 0,
        name: "",
        kind: Kind::Retired,
        repeated: false,
        is_choice: false,
    }; LAST];
    let mut at = 0;
    while at < fields.len() {
        all[fields[at].number as usize - 1] = fields[at];
        at += 1;
    }
    all
}

pub const SPAN_KINDS: &[&str] = &[
    "unspecified",
    "internal",
    "server",
    "client",
    "producer",
    "consumer",
];
pub const STATUS_CODES: &[&str] = &["unset", "ok", "error"];

message! { REQUEST, request, "the request":
    RESOURCE_SPANS = 1, "resourceSpans", Kind::Message(&RESOURCE_SPANS), MANY;
}
message! { RESOURCE_SPANS, resource_spans, "resourceSpans":
    RESOURCE = 1, "resource", Kind::Message(&RESOURCE), ONE;
    SCOPE_SPANS = 2, "scopeSpans", Kind::Message(&SCOPE_SPANS), MANY;
    SCHEMA_URL = 3, "schemaUrl", Kind::Text, ONE;
}
message! { RESOURCE, resource, "a resource":
    ATTRIBUTES = 1, "attributes", Kind::Message(&KEY_VALUE), MANY;
    DROPPED_ATTRIBUTES = 2, "droppedAttributesCount", Kind::Uint32, ONE;
    ENTITY_REFS = 3, "entityRefs", Kind::Message(&ENTITY_REF), MANY;
}
message! { ENTITY_REF, entity_ref, "an entity reference":
    SCHEMA_URL = 1, "schemaUrl", Kind::Text, ONE;
    TYPE = 2, "type", Kind::Text, ONE;
    ID_KEYS = 3, "idKeys", Kind::Text, MANY;
    DESCRIPTION_KEYS = 4, "descriptionKeys", Kind::Text, MANY;
}
message! { SCOPE_SPANS, scope_spans, "scopeSpans":
    SCOPE = 1, "scope", Kind::Message(&SCOPE), ONE;
    SPANS = 2, "spans", Kind::Message(&SPAN), MANY;
    SCHEMA_URL = 3, "schemaUrl", Kind::Text, ONE;
}
message! { SCOPE, scope, "a scope":
    NAME = 1, "name", Kind::Text, ONE;
    VERSION = 2, "version", Kind::Text, ONE;
    ATTRIBUTES = 3, "attributes", Kind::Message(&KEY_VALUE), MANY;
    DROPPED_ATTRIBUTES = 4, "droppedAttributesCount", Kind::Uint32, ONE;
}
message! { SPAN, span, "a span":
    TRACE_ID = 1, "traceId", Kind::Id(16), ONE;
    SPAN_ID = 2, "spanId", Kind::Id(8), ONE;
    TRACE_STATE = 3, "traceState", Kind::Text, ONE;
    PARENT_SPAN_ID = 4, "parentSpanId", Kind::Id(8), ONE;
    NAME = 5, "name", Kind::Text, ONE;
    KIND = 6, "kind", Kind::Enum("SPAN_KIND_", SPAN_KINDS), ONE;
    START = 7, "startTimeUnixNano", Kind::Fixed64, ONE;
    END = 8, "endTimeUnixNano", Kind::Fixed64, ONE;
    ATTRIBUTES = 9, "attributes", Kind::Message(&KEY_VALUE), MANY;
    DROPPED_ATTRIBUTES = 10, "droppedAttributesCount", Kind::Uint32, ONE;
    EVENTS = 11, "events", Kind::Message(&EVENT), MANY;
    DROPPED_EVENTS = 12, "droppedEventsCount", Kind::Uint32, ONE;
    LINKS = 13, "links", Kind::Message(&LINK), MANY;
    DROPPED_LINKS = 14, "droppedLinksCount", Kind::Uint32, ONE;
    STATUS = 15, "status", Kind::Message(&STATUS), ONE;
    FLAGS = 16, "flags", Kind::Fixed32, ONE;
}
message! { EVENT, event, "an event":
    TIME = 1, "timeUnixNano", Kind::Fixed64, ONE;
    NAME = 2, "name", Kind::Text, ONE;
    ATTRIBUTES = 3, "attributes", Kind::Message(&KEY_VALUE), MANY;
    DROPPED_ATTRIBUTES = 4, "droppedAttributesCount", Kind::Uint32, ONE;
}
message! { LINK, link, "a link":
    TRACE_ID = 1, "traceId", Kind::Id(16), ONE;
    SPAN_ID = 2, "spanId", Kind::Id(8), ONE;
    TRACE_STATE = 3, "traceState", Kind::Text, ONE;
    ATTRIBUTES = 4, "attributes", Kind::Message(&KEY_VALUE), MANY;
    DROPPED_ATTRIBUTES = 5, "droppedAttributesCount", Kind::Uint32, ONE;
    FLAGS = 6, "flags", Kind::Fixed32, ONE;
}
message! { STATUS, status, "a status":
    MESSAGE = 2, "message", Kind::Text, ONE;
    CODE = 3, "code", Kind::Enum("STATUS_CODE_", STATUS_CODES), ONE;
}
message! { KEY_VALUE, key_value, "an attribute":
    KEY = 1, "key", Kind::Text, ONE;
    VALUE = 2, "value", Kind::Message(&ANY_VALUE), ONE;
    KEY_INDEX = 3, "keyStrindex", Kind::ProfilingIndex, ONE;
}
message! { ANY_VALUE, any_value, "a value":
    STRING = 1, "stringValue", Kind::Text, CHOICE;
    BOOL = 2, "boolValue", Kind::Bool, CHOICE;
    INT = 3, "intValue", Kind::Int64, CHOICE;
    DOUBLE = 4, "doubleValue", Kind::Double, CHOICE;
    ARRAY = 5, "arrayValue", Kind::Message(&ARRAY), CHOICE;
    MAP = 6, "kvlistValue", Kind::Message(&MAP), CHOICE;
    BYTES = 7, "bytesValue", Kind::Bytes, CHOICE;
    STRING_INDEX = 8, "stringValueStrindex", Kind::ProfilingIndex, CHOICE;
}
message! { ARRAY, array, "an array":
    VALUES = 1, "values", Kind::Message(&ANY_VALUE), MANY;
}
message! { MAP, map, "a key-value list":
    VALUES = 1, "values", Kind::Message(&KEY_VALUE), MANY;
}
