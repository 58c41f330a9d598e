//! What spanhouse stores. A domain owns its tables and its SQL, and knows neither HTTP nor gRPC.

pub mod spans;
