//! Reconciles one Record: make its value, ask the index what to do, do that, and again until it has nothing to do.

use std::sync::Arc;
use std::time::Duration;

use super::execute::Executor;
use crate::api::Problem;
use crate::index::{Decision, Now, StepInputs};
use crate::lifecycle::{InstanceId, RecordId};
use crate::operator::budget::Reserved;
use crate::operator::shared::Operator;
use crate::runtime::Next;

/// Enough for removing a full list of old keys. After that the Record goes to the back of the queue.
const MAX_STEPS: usize = 64;
const YIELD_FOR: Duration = Duration::from_millis(100);

pub(super) async fn reconcile(operator: Arc<Operator>, id: RecordId) -> Result<Next, Problem> {
    let mut executor = Executor::new(&operator);
    let mut reserved = None;
    for _ in 0..MAX_STEPS {
        let Some(inputs) = operator.update_with(|index| index.begin_step(&id)) else { return Ok(Next::OnChange) };
        if reserved.is_none() {
            reserved = Some(reserve(&operator, &inputs).await?);
        }
        let StepInputs { object, definition, mut sources, .. } = inputs;
        if object.is_terminating() {
            executor.check_resource(&id).await?;
        } else {
            operator.read_config_maps(object.config_maps(), &mut sources).await?;
            let named = sources.secret_bindings(&object);
            if !named.is_empty() {
                sources.secrets = operator.read_secrets(&object, &named).await?;
            }
        }
        let prepared = operator.values.prepare(object, definition, &sources);
        let (attempt, spare_instance) = (&executor.attempt, InstanceId(rand::random()));
        let outcome =
            operator.update_with(|index| index.decide(&prepared, attempt, spare_instance, Now::from_clocks()));

        let object = &prepared.object;
        for (reason, message) in &outcome.events {
            operator.context.events.publish(object.reference(), *reason, message);
        }
        if let Some(latency) = outcome.confirmed_after {
            operator.metrics.key_to_confirmation.observe(latency.as_secs_f64());
        }
        let result = match outcome.decision {
            Decision::Stop(after) => {
                return executor.attempt.failure.map_or(Ok(after.map_or(Next::OnChange, Next::After)), Err);
            }
            Decision::Verify(location) => executor.verify(object, location).await,
            Decision::ReadStatus(location) => executor.read_status(object, &location).await,
            Decision::ReadSpec(location) => executor.read_spec_value(&location).await,
            Decision::Write(write) => executor.write(object, &write).await,
        };
        executor.attempt.failure = result.err();
    }
    executor.attempt.failure.map_or(Ok(Next::After(YIELD_FOR)), Err)
}

/// Waits until the Record's value fits in its Space's budget and in the operator's. No ConfigMap is held meanwhile.
async fn reserve(operator: &Operator, inputs: &StepInputs) -> Result<(Option<Reserved>, Reserved), Problem> {
    let object = &inputs.object;
    let bytes = if object.is_terminating() {
        inputs.stored_size
    } else {
        let mut sources = inputs.sources.clone();
        operator.read_config_maps(object.config_maps(), &mut sources).await?;
        sources.estimate_size(object).max(inputs.stored_size)
    };
    let of_space = match operator.connections.get(object.space()) {
        Some(connection) => Some(connection.budget.reserve(bytes).await),
        None => None,
    };
    Ok((of_space, operator.budgets.values.reserve(bytes).await))
}
