//! The shop's requests.

use opentelemetry_proto::tonic::logs::v1::SeverityNumber;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind::{
    Client, Consumer, Internal, Producer, Server,
};
use serde_json::json;

use super::recorder::Recorder;

pub fn customer(number: u64) -> String {
    format!("customer-{}", 100 + number % 40)
}

pub fn start_request(trace: &mut Recorder, method: &str, route: &str, user: &str) {
    let attributes = json!({"http.request.method": method, "http.route": route, "user.id": user});
    trace.start("frontend", Server, &format!("{method} {route}"), attributes);
    trace.work(1.5);
}

pub fn end_request(trace: &mut Recorder, status: u16) {
    trace.work(0.8);
    let severity = if status < 500 {
        SeverityNumber::Info
    } else {
        SeverityNumber::Warn
    };
    trace.log(severity, "request finished", json!({"status": status}));
    trace.end(json!({"http.response.status_code": status}));
}

/// One service calls another, which runs `handle`. An error that it returns fails both spans.
pub fn call(
    trace: &mut Recorder,
    (caller, callee): (&'static str, &'static str),
    method: &str,
    handle: impl FnOnce(&mut Recorder) -> Result<(), &'static str>,
) -> Result<(), &'static str> {
    let attributes = json!({"rpc.system": "grpc", "rpc.service": callee, "rpc.method": method});
    let name = format!("{callee}/{method}");
    trace.start(caller, Client, &name, attributes.clone());
    trace.work(0.4);
    trace.start(callee, Server, &name, attributes);
    let outcome = handle(trace);
    for _ in [callee, caller] {
        if let Err(message) = outcome {
            trace.fail("RpcError", message);
        }
        trace.end(json!({}));
    }
    outcome
}

/// Never fails, but fits [`call`].
pub fn query(
    trace: &mut Recorder,
    service: &'static str,
    verb: &str,
    table: &str,
    text: &str,
) -> Result<(), &'static str> {
    let attributes =
        json!({"db.system.name": "postgresql", "db.collection.name": table, "db.query.text": text});
    trace.step(service, Client, &format!("{verb} {table}"), 4.0, attributes);
    Ok(())
}

pub fn find_order(trace: &mut Recorder, caller: &'static str) -> Result<(), &'static str> {
    let text = "SELECT * FROM orders WHERE customer_id = $1";
    call(trace, (caller, "checkout"), "GetOrder", |trace| {
        query(trace, "checkout", "SELECT", "orders", text)
    })
}

fn cache(trace: &mut Recorder, service: &'static str, hit: bool) {
    trace.step(
        service,
        Client,
        "GET",
        0.5,
        json!({"db.system.name": "redis", "cache.hit": hit}),
    );
}

pub fn browse(trace: &mut Recorder) {
    start_request(
        trace,
        "GET",
        "/api/products/:id",
        &customer(fastrand::u64(..)),
    );
    let found = call(trace, ("frontend", "catalog"), "GetProduct", |trace| {
        let hit = fastrand::u8(..10) < 7;
        cache(trace, "catalog", hit);
        if hit {
            Ok(())
        } else {
            query(
                trace,
                "catalog",
                "SELECT",
                "products",
                "SELECT * FROM products WHERE id = $1",
            )
        }
    });
    let in_stock = call(trace, ("frontend", "inventory"), "GetStock", |trace| {
        query(
            trace,
            "inventory",
            "SELECT",
            "stock",
            "SELECT count FROM stock WHERE product_id = $1",
        )
    });
    trace.step("frontend", Internal, "render product", 3.0, json!({}));
    end_request(
        trace,
        if found.and(in_stock).is_ok() {
            200
        } else {
            500
        },
    );
}

pub fn checkout(trace: &mut Recorder, provider_is_slow: bool) {
    start_request(trace, "POST", "/api/checkout", &customer(fastrand::u64(..)));
    let placed = call(trace, ("frontend", "checkout"), "PlaceOrder", |trace| {
        call(trace, ("checkout", "cart"), "GetCart", |trace| {
            cache(trace, "cart", true);
            Ok(())
        })?;
        for _ in 0..fastrand::u8(1..4) {
            call(trace, ("checkout", "inventory"), "Reserve", |trace| {
                query(
                    trace,
                    "inventory",
                    "UPDATE",
                    "stock",
                    "UPDATE stock SET count = count - $2 WHERE product_id = $1",
                )
            })?;
        }
        call(trace, ("checkout", "payment"), "Charge", |trace| {
            charge(trace, provider_is_slow)
        })?;
        query(
            trace,
            "checkout",
            "INSERT",
            "orders",
            "INSERT INTO orders (customer_id, total) VALUES ($1, $2)",
        )?;
        trace.log(
            SeverityNumber::Info,
            "order placed",
            json!({"order.id": fastrand::u32(10_000..100_000)}),
        );
        let queue = json!({"messaging.system": "kafka", "messaging.destination.name": "orders"});
        trace.start("checkout", Producer, "send orders", queue.clone());
        trace.step("email", Consumer, "process orders", 12.0, queue);
        trace.end(json!({}));
        Ok(())
    });
    if let Err(message) = placed {
        trace.fail("CheckoutError", message);
    }
    end_request(trace, if placed.is_ok() { 201 } else { 502 });
}

fn charge(trace: &mut Recorder, provider_is_slow: bool) -> Result<(), &'static str> {
    let amount = f64::from(fastrand::u32(500..20_000)) / 100.0;
    let attributes = json!({"server.address": "payments.example", "payment.amount": amount, "payment.currency": "EUR"});
    trace.start("payment", Client, "POST /v1/charges", attributes);
    trace.work(if provider_is_slow { 2400.0 } else { 180.0 });
    let (status, outcome) = match fastrand::u8(..100) {
        ..50 if provider_is_slow => (504, Err("the payment provider timed out")),
        ..4 => (402, Err("the card was declined")),
        _ => (200, Ok(())),
    };
    if let Err(message) = outcome {
        trace.log(
            SeverityNumber::Error,
            &format!("charge failed: {message}"),
            json!({"payment.amount": amount}),
        );
        trace.fail("PaymentError", message);
    }
    trace.end(json!({"http.response.status_code": status}));
    outcome
}
