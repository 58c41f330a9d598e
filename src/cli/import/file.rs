//! Imports one file. Each record is recognised on its own, so a file may mix formats.

use anyhow::Result;

use super::formats::{self, Converted, Reader, zipkin};
use super::record::{FileEntry, Input, Place};
use super::records::Records;
use super::report::Report;
use crate::cli::upload::Uploader;
use crate::signals::metrics::reject_faulty;
use crate::wire::logs::Logs;
use crate::wire::metrics::Metrics;
use crate::wire::{self, DecodeError, Json, Protocol, Request, Shape, Traces};

struct Import<'a> {
    report: Report<'a>,
    uploader: &'a mut Uploader,
    zipkin: zipkin::Waiting,
}

pub async fn import(input: Input, report: Report<'_>, uploader: &mut Uploader) -> Result<()> {
    let mut records = Records::new(report.bar.wrap_read(input));
    let zipkin = zipkin::Waiting::default();
    let (mut import, mut is_empty) = (
        Import {
            report,
            uploader,
            zipkin,
        },
        true,
    );
    loop {
        match records.next() {
            Ok(Some(record)) => import.record(record).await?,
            Ok(None) => break,
            Err(error) => {
                import
                    .report
                    .bad_record(records.place(), &format!("cannot read on: {error}"));
                is_empty = false;
                break;
            }
        }
        is_empty = false;
    }
    for span in import.zipkin.take_all() {
        import.span(None, span).await?;
    }
    match (is_empty, records.has_content()) {
        (true, true) => import
            .report
            .stray(records.place(), "it has only an empty list".into()),
        (true, false) => import.report.say(None, "it is empty"),
        (false, _) => {}
    }
    import.report.finish();
    Ok(())
}

impl Import<'_> {
    async fn record(&mut self, record: FileEntry) -> Result<()> {
        let FileEntry {
            place,
            bytes,
            is_json,
        } = record;
        if !is_json {
            match wire::signal_of_protobuf(&bytes) {
                Some(Shape::Logs) => return self.logs(place, Ok(bytes)).await,
                Some(Shape::Metrics) => return self.metrics(place, Ok(bytes)).await,
                _ => {}
            }
            let recognised = wire::recognise_protobuf::<Traces>(&bytes);
            return self.request(place, recognised.map(|()| bytes)).await;
        }
        let shape = Shape::of_json(&bytes);
        match shape {
            None | Some(Shape::Otlp | Shape::Tempo | Shape::JaegerV3) => {
                self.otlp(place, bytes, shape).await
            }
            Some(Shape::Jaeger) => self.convert(place, &bytes, formats::jaeger::spans).await,
            Some(Shape::GrafanaFrames) => {
                self.convert(place, &bytes, formats::grafana::spans).await
            }
            Some(Shape::Flat) => self.convert(place, &bytes, formats::flat::spans).await,
            Some(Shape::PythonConsole) => self.console(place, &bytes).await,
            Some(Shape::Zipkin) => self.zipkin(place, &bytes).await,
            Some(Shape::Logs) => {
                let protobuf = wire::saved_json_to_protobuf::<Logs>(&bytes, shape);
                drop(bytes);
                self.logs(place, protobuf).await
            }
            Some(Shape::Metrics) => {
                let protobuf = wire::saved_json_to_protobuf::<Metrics>(&bytes, shape);
                drop(bytes);
                self.metrics(place, protobuf).await
            }
            Some(other) => {
                self.report.bad_record(place, &other.advice());
                Ok(())
            }
        }
    }

    async fn otlp(&mut self, place: Place, json: Vec<u8>, shape: Option<Shape>) -> Result<()> {
        let protobuf = wire::saved_json_to_protobuf::<Traces>(&json, shape);
        drop(json);
        match (protobuf, shape) {
            (Err(error), None) => {
                let (place, why) = locate(place, error);
                self.report.stray(place, why);
            }
            (Ok(protobuf), Some(Shape::Tempo | Shape::JaegerV3)) if !wire::has_items(&protobuf) => {
                self.report
                    .bad_record(place, "this answer of Tempo or Jaeger has no spans");
            }
            (protobuf, _) => self.request(place, protobuf).await?,
        }
        Ok(())
    }

    async fn console(&mut self, place: Place, bytes: &[u8]) -> Result<()> {
        self.report.is_console_output = true;
        if bytes.starts_with(b"{") {
            return self
                .convert(place, bytes, formats::python_console::spans)
                .await;
        }
        let why = "this looks like the Python SDK's console output, but other text has broken \
            into the span, or stands before its lines";
        self.report.bad_record(place, why);
        Ok(())
    }

    async fn zipkin(&mut self, place: Place, bytes: &[u8]) -> Result<()> {
        let Some(json) = self.parse(place, bytes) else {
            return Ok(());
        };
        if let Err(why) = self.zipkin.add(json, bytes.len()) {
            self.report.rejected_span(Some(place), &why);
        }
        for span in self.zipkin.take_excess() {
            self.span(None, span).await?;
        }
        Ok(())
    }

    async fn convert(&mut self, place: Place, bytes: &[u8], read: Reader) -> Result<()> {
        let Some(json) = self.parse(place, bytes) else {
            return Ok(());
        };
        let mut is_empty = true;
        for span in read(json) {
            is_empty = false;
            self.span(Some(place), span).await?;
        }
        if is_empty {
            self.report
                .bad_record(place, "this answer of Jaeger or Grafana has no spans");
        }
        Ok(())
    }

    fn parse<'a>(&mut self, place: Place, bytes: &'a [u8]) -> Option<Json<'a>> {
        if simdutf8::basic::from_utf8(bytes).is_err() {
            self.report.say(
                Some(place),
                "Stored text with U+FFFD in place of invalid UTF-8.",
            );
        }
        let checked = Json::checked(bytes).map_err(|error| locate(place, error));
        checked
            .map_err(|(place, why)| self.report.bad_record(place, &why))
            .ok()
    }

    async fn span(&mut self, place: Option<Place>, span: Result<Converted, String>) -> Result<()> {
        let check = |span: Converted| {
            Request::check::<Traces>(span.into_protobuf().into()).map_err(|error| error.to_string())
        };
        match span.and_then(check) {
            Ok(request) => self.send(place, request).await?,
            Err(why) => self.report.rejected_span(place, &why),
        }
        Ok(())
    }

    async fn request(
        &mut self,
        place: Place,
        protobuf: Result<Vec<u8>, DecodeError>,
    ) -> Result<()> {
        match self.check::<Traces>(place, protobuf) {
            Some(request) => self.send(Some(place), request).await,
            None => Ok(()),
        }
    }

    async fn send(&mut self, place: Option<Place>, request: Request) -> Result<()> {
        self.report.counts.imported_spans += request.items;
        self.report.counts.rejected_spans += request.findings.rejected_items;
        self.report
            .say(place, &request.findings.message::<Traces>());
        self.uploader.add::<Traces>(&request.bytes).await
    }

    async fn logs(&mut self, place: Place, protobuf: Result<Vec<u8>, DecodeError>) -> Result<()> {
        let Some(request) = self.check::<Logs>(place, protobuf) else {
            return Ok(());
        };
        *self.report.counts.imported_log_records.get_or_insert(0) += request.items;
        self.report
            .say(Some(place), &request.findings.message::<Logs>());
        self.uploader.add::<Logs>(&request.bytes).await
    }

    async fn metrics(
        &mut self,
        place: Place,
        protobuf: Result<Vec<u8>, DecodeError>,
    ) -> Result<()> {
        let Some(mut request) = self.check::<Metrics>(place, protobuf) else {
            return Ok(());
        };
        // Only the server knows its limit on size.
        reject_faulty(&mut request, usize::MAX / 2);
        *self.report.counts.imported_data_points.get_or_insert(0) += request.items;
        if request.findings.rejected_items > 0 {
            self.report.counts.bad_records += 1;
        }
        self.report
            .say(Some(place), &request.findings.message::<Metrics>());
        self.uploader.add::<Metrics>(&request.bytes).await
    }

    /// Reports a record that is not valid.
    fn check<P: Protocol>(
        &mut self,
        place: Place,
        protobuf: Result<Vec<u8>, DecodeError>,
    ) -> Option<Request> {
        let checked = protobuf.and_then(|bytes| Request::check::<P>(bytes.into()));
        let checked = checked.map_err(|error| locate(place, error));
        checked
            .map_err(|(place, why)| self.report.bad_record(place, &why))
            .ok()
    }
}

fn locate(record: Place, error: DecodeError) -> (Place, String) {
    match error {
        DecodeError::Json { line, column, why } => (record.within(line, column), why),
        other => (record, other.to_string()),
    }
}
