//! ClickHouse's errors, classified by what the caller should do about them.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("ClickHouse cannot be reached: {0}")]
    Unreachable(String),
    #[error("ClickHouse did not answer in time")]
    TimedOut,
    #[error("ClickHouse answered: {message}")]
    Refused { code: u32, message: String },
    #[error("ClickHouse's answer cannot be read: {0}")]
    Unreadable(String),
    /// The database is not what this program or its settings need, and retrying will not help.
    #[error("{0}")]
    Unfit(String),
    #[error(
        "shard {0} lacks the tables that it had: give it its data back, or restore the order of \
         the shards. To go on without that data, see docs/cluster.md"
    )]
    EmptyShard(String),
}

impl Error {
    /// As ClickHouse would report it, for a result that grew after it was fetched.
    pub fn result_too_large() -> Self {
        let message = "Limit for result exceeded".into();
        Self::Refused { code: 396, message }
    }

    fn has_code(&self, codes: &[u32]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(code))
    }

    /// The data itself is at fault, so sending it again cannot help. Any other error is retried,
    /// since an operator can fix a limit, a grant or a disk.
    pub fn is_bad_data(&self) -> bool {
        self.has_code(&[
            6,   // CANNOT_PARSE_TEXT
            27,  // CANNOT_PARSE_INPUT_ASSERTION_FAILED
            38,  // CANNOT_PARSE_DATE
            41,  // CANNOT_PARSE_DATETIME
            53,  // TYPE_MISMATCH
            69,  // ARGUMENT_OUT_OF_BOUND
            70,  // CANNOT_CONVERT_TYPE
            72,  // CANNOT_PARSE_NUMBER
            117, // INCORRECT_DATA
            128, // TOO_LARGE_ARRAY_SIZE
            131, // TOO_LARGE_STRING_SIZE
            190, // SIZES_OF_ARRAYS_DONT_MATCH
            321, // VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
            349, // CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN
            395, // FUNCTION_THROW_IF_VALUE_IS_NON_ZERO
            469, // VIOLATED_CONSTRAINT
            691, // UNKNOWN_ELEMENT_OF_ENUM
        ])
    }

    /// UNKNOWN_TABLE or UNKNOWN_DATABASE, or ALL_CONNECTION_TRIES_FAILED for that cause on a shard.
    pub fn is_missing_schema(&self) -> bool {
        let on_shard = self.has_code(&[279]) && self.to_string().contains("There is no table");
        on_shard || self.has_code(&[60, 81])
    }

    /// A wrong user or password, or too few rights.
    pub fn is_denied(&self) -> bool {
        self.has_code(&[164, 192, 193, 194, 195, 291, 497, 516])
    }

    /// The server is older than we assumed, or has been downgraded.
    pub fn is_unknown_setting(&self) -> bool {
        self.has_code(&[115])
    }

    /// As an answer to DDL: the server lacks something, or is set up to refuse it.
    pub fn is_unsupported(&self) -> bool {
        self.has_code(&[
            36,  // BAD_ARGUMENTS
            46,  // UNKNOWN_FUNCTION
            47,  // UNKNOWN_IDENTIFIER
            48,  // NOT_IMPLEMENTED
            50,  // UNKNOWN_TYPE
            56,  // UNKNOWN_STORAGE
            62,  // SYNTAX_ERROR
            80,  // INCORRECT_QUERY
            115, // UNKNOWN_SETTING
            139, // NO_ELEMENTS_IN_CONFIG, such as a macro or Keeper
            253, // REPLICA_ALREADY_EXISTS
            344, // SUPPORT_IS_DISABLED
            392, // QUERY_IS_PROHIBITED
            452, // SETTING_CONSTRAINT_VIOLATION
            724, // TOO_MANY_TABLES
            725, // TOO_MANY_DATABASES
        ])
    }

    /// MEMORY_LIMIT_EXCEEDED for the query's own limit. A server that is temporarily short of
    /// memory uses the same code.
    pub fn is_over_query_memory(&self) -> bool {
        self.has_code(&[241]) && self.to_string().contains("Query memory limit")
    }

    /// By our clock or, as TIMEOUT_EXCEEDED, by ClickHouse's.
    pub fn is_too_slow(&self) -> bool {
        matches!(self, Self::TimedOut) || self.has_code(&[159])
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. })
    }

    /// CANNOT_COMPILE_REGEXP.
    pub fn is_bad_pattern(&self) -> bool {
        self.has_code(&[427])
    }

    /// A query met one of its bounds: TOO_MANY_ROWS, TOO_DEEP_AST, TOO_BIG_AST, TOO_MANY_BYTES or
    /// TOO_MANY_ROWS_OR_BYTES.
    pub fn is_too_large(&self) -> bool {
        self.is_over_query_memory() || self.has_code(&[158, 167, 168, 307, 396])
    }
}

impl From<clickhouse::error::Error> for Error {
    fn from(error: clickhouse::error::Error) -> Self {
        use clickhouse::error::Error as Client;
        match error {
            Client::TimedOut => Self::TimedOut,
            Client::Network(cause) => {
                Self::Unreachable(format!("{:#}", anyhow::Error::from_boxed(cause)))
            }
            Client::BadResponse(message) => match exception_code(&message) {
                Some(code) => Self::Refused { code, message },
                // A proxy's error page.
                None => Self::Unreachable(message),
            },
            other => Self::Unreadable(other.to_string()),
        }
    }
}

/// Reads `Code: N. …`, or the bare number that the client gives for an empty body.
fn exception_code(message: &str) -> Option<u32> {
    let Some((_, rest)) = message.split_once("Code: ") else {
        return message.parse().ok();
    };
    rest.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_code_decides() {
        let bad_data = |text: &str| {
            Error::from(clickhouse::error::Error::BadResponse(text.into())).is_bad_data()
        };
        assert!(bad_data("Code: 53. DB::Exception: Type mismatch"));
        assert!(bad_data("469"));
        assert!(!bad_data("Code: 530. DB::Exception: Code: 53"));
        assert!(!bad_data("Code: 252. DB::Exception: Too many parts"));
        assert!(!bad_data(
            "Code: 279. DB::Exception: All connection tries failed"
        ));
        assert!(!bad_data("502 Bad Gateway"));
    }
}
