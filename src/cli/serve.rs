//! `serve` and `engine`: their flags, and what they print once they are ready.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::common::{Common, Flag};
use super::logging;
use crate::server::{self, Changes, endpoints, endpoints::Endpoints};

#[derive(Args)]
pub struct ServeArgs {
    /// Your own ClickHouse: http[s]://user:password@host:port/database
    #[arg(long, value_name = "URL")]
    clickhouse_url: Option<String>,
    /// Where to take OTLP over gRPC [default: 127.0.0.1:4317]
    #[arg(long, value_name = "ADDRESS")]
    otlp_grpc_addr: Option<String>,
    /// Where to take OTLP over HTTP [default: 127.0.0.1:4318]
    #[arg(long, value_name = "ADDRESS")]
    otlp_http_addr: Option<String>,
    /// Where to serve the pages, the API, health checks and metrics [default: 127.0.0.1:4319]
    #[arg(long, value_name = "ADDRESS")]
    api_addr: Option<String>,
    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Args)]
pub struct EngineArgs {
    /// The embedded ClickHouse's HTTP port [default: 8123, or a free one]
    #[arg(long, value_name = "PORT")]
    sql_http_port: Option<u16>,
    /// The embedded ClickHouse's native port [default: 9000, or a free one]
    #[arg(long, value_name = "PORT")]
    sql_native_port: Option<u16>,
    /// A libchdb of your own [default: fetched once into the platform's cache folder]
    #[arg(long, value_name = "FILE")]
    engine_lib: Option<String>,
}

impl EngineArgs {
    fn flags(self) -> Vec<Flag> {
        vec![
            (
                "sql_http_port",
                self.sql_http_port.map(|port| port.to_string()),
            ),
            (
                "sql_native_port",
                self.sql_native_port.map(|port| port.to_string()),
            ),
            ("engine_lib", self.engine_lib),
        ]
    }
}

pub async fn serve(common: &Common, args: ServeArgs) -> Result<()> {
    let mut flags = args.engine.flags();
    flags.extend([
        ("clickhouse_url", args.clickhouse_url),
        ("otlp_grpc_addr", args.otlp_grpc_addr),
        ("otlp_http_addr", args.otlp_http_addr),
        ("api_addr", args.api_addr),
    ]);
    let changes = Changes::watch(common.settings_file())?;
    let settings = Arc::new(common.settings(flags.clone())?);
    let external = settings.clickhouse_url.as_ref();
    let data_dir = settings.data_dir()?;
    let load = || common.load(flags.clone());
    server::serve(settings.clone(), changes, load, |endpoints| {
        let known = |address: &Option<String>| address.clone().unwrap_or_default();
        let (http, api) = (known(&endpoints.otlp_http), known(&endpoints.api));
        let mut lines = vec![
            ("Pages", format!("{api}/")),
            ("Send traces", format!("{http}/v1/traces  (OTLP over HTTP)")),
            (
                "",
                format!("{}  (OTLP over gRPC)", known(&endpoints.otlp_grpc)),
            ),
            ("", format!("export OTEL_EXPORTER_OTLP_ENDPOINT={http}")),
            ("No app yet?", "spanhouse demo".to_owned()),
            (
                "Find one",
                "spanhouse search --status error --from 15m".to_owned(),
            ),
            ("Look one up", "spanhouse trace TRACE_ID".to_owned()),
            ("", format!("curl {api}/api/v1/traces/TRACE_ID")),
            (
                "Query",
                "spanhouse sql 'SELECT count() FROM spans'".to_owned(),
            ),
        ];
        if settings.has_keys() {
            let advice = "every caller needs one, as \"Authorization: Bearer TOKEN\"";
            lines.push(("Tokens", advice.to_owned()));
        }
        if settings.project_names().count() > 1 {
            let names = Vec::from_iter(settings.project_names());
            lines.push(("Projects", names.join(", ")));
        }
        lines.extend(external.map(|address| ("ClickHouse", address.to_string())));
        lines.extend(embedded_lines(endpoints));
        lines.push(("Data", data_dir.display().to_string()));
        announce("spanhouse is ready", endpoints, &lines);
    })
    .await
}

pub async fn engine(common: &Common, args: EngineArgs) -> Result<()> {
    let settings = common.settings(args.flags())?;
    let data_dir = settings.data_dir()?;
    server::run_engine(&settings, |endpoints| {
        let mut lines = embedded_lines(endpoints);
        lines.push(("Data", data_dir.display().to_string()));
        announce("ClickHouse is ready", endpoints, &lines);
    })
    .await
}

fn embedded_lines(endpoints: &Endpoints) -> Vec<(&'static str, String)> {
    let Some(sql) = &endpoints.clickhouse else {
        return Vec::new();
    };
    let (url, port, file) = (&sql.url, sql.native_port, endpoints::FILE_NAME);
    vec![
        (
            "ClickHouse",
            format!("{url}, native port {port}, database {}", sql.database),
        ),
        (
            "",
            format!(
                "user {}, with the password in the data folder's {file}",
                sql.user
            ),
        ),
    ]
}

fn announce(headline: &str, endpoints: &Endpoints, lines: &[(&str, String)]) {
    if logging::is_json() {
        let Endpoints {
            otlp_grpc,
            otlp_http,
            api,
            ..
        } = endpoints;
        let clickhouse = endpoints.clickhouse.as_ref().map(|sql| &sql.url);
        return tracing::info!(otlp_grpc, otlp_http, api, clickhouse, "{headline}");
    }
    let mut text = format!("{headline}.\n\n");
    for (label, line) in lines {
        writeln!(text, "  {label:<13}{line}").ok();
    }
    // A closed standard output is no reason for a server to stop.
    writeln!(std::io::stdout(), "{text}").ok();
}
