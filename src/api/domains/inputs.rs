//! How a request becomes the types that all domains take.

use super::outputs::Plural;
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input};
use crate::state::{Error, Form, Id, Object, Params, Patch, Record, Request, Result};

const MAX_IMPORTED: usize = 1000;

/// The records that an import has beside their parent, under their plural, which may be absent.
pub fn imported<R: Plural>(call: &mut Call) -> Result<Vec<Patch<R>>, Problem> {
    if !call.body.has(R::PLURAL) {
        return Ok(Vec::new());
    }
    let records = <Vec<Patch<R>>>::read(call)?;
    if records.len() > MAX_IMPORTED {
        let reason = format!("takes at most {MAX_IMPORTED} records");
        return Err(Error::invalid(R::PLURAL, reason).into());
    }
    Ok(records)
}

/// The path's next parameter.
impl Input for Id {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(call.next_id())
    }
}

/// The values of the parameter `id`.
impl Input for Vec<Id> {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(call.arguments.all("id").map(Id::from).collect())
    }

    fn describe(description: &mut Description) {
        description.query_parameter("id", schemas::parameter(Form::Text));
    }
}

impl<P: Params + Send + 'static> Input for P {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(call.arguments.read()?)
    }

    fn describe(description: &mut Description) {
        for parameter in P::parameters() {
            description.query_parameter(parameter.name, schemas::parameter(parameter.form));
        }
    }
}

impl Input for Request {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        call.minimal = call.request.minimal;
        Ok(std::mem::take(&mut call.request))
    }
}

/// The body, without the members that earlier inputs have taken.
impl<R: Record> Input for Patch<R> {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(std::mem::take(&mut call.body).into())
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::patch(R::TABLE, &[]));
    }
}

/// A body such as `{"messages": [...]}`.
impl<R: Plural> Input for Vec<Patch<R>> {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let objects = call.body.take_objects(R::PLURAL)?;
        Ok(objects.into_iter().map(Object::into).collect())
    }

    fn describe(description: &mut Description) {
        let list = schemas::list(description, R::PLURAL, R::TABLE);
        description.takes(list);
    }
}
