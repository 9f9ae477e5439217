//! The last error, and the names of errors.

use super::{Call, Needs, Ptr, Result, Table, Value, require};

const CODES: &str = include_str!("errors.txt");
const UNRECOGNIZED: &str = "unrecognized error code";

pub fn declare(table: &mut Table) {
    table.needs = Needs::Nothing;
    table.add("cudaGetLastError", take_last);
    table.add("cudaPeekAtLastError", peek_at_last);
    table.add("cudaGetErrorName", runtime_text::<false>);
    table.add("cudaGetErrorString", runtime_text::<true>);
    table.add("cuGetErrorName", driver_text::<false>);
    table.add("cuGetErrorString", driver_text::<true>);
}

fn peek_at_last(call: &mut Call) -> Result<Value> {
    Ok(Value(call.thread.last_error.map_or(0, |status| status as u64)))
}

fn take_last(call: &mut Call) -> Result<Value> {
    let last = peek_at_last(call);
    call.thread.last_error = None;
    last
}

/// A code that ptxray never returns is described by its name.
fn text(call: &Call, code: u32, describes: bool) -> Option<&'static str> {
    let row = CODES.lines().find_map(|line| line.strip_prefix(&format!("{code}|")))?;
    let columns: Vec<&str> = row.split('|').collect();
    let name = Some(columns[usize::from(call.is_driver())]).filter(|&name| name != "-")?;
    Some(columns.get(2).copied().filter(|_| describes).unwrap_or(name))
}

fn runtime_text<const DESCRIBES: bool>(call: &mut Call, code: u32) -> Result<Value> {
    let text = text(call, code, DESCRIBES).unwrap_or(UNRECOGNIZED);
    call.constant(text.as_bytes()).map(Value)
}

fn driver_text<const DESCRIBES: bool>(call: &mut Call, code: u32, out: Ptr<u64>) -> Result {
    let address =
        text(call, code, DESCRIBES).map_or(Ok(0), |text| call.constant(text.as_bytes()))?;
    call.put(out, address).and(require(address != 0))
}
