//! Which layers start well, but then crash an application or take devices from it.

use super::{
    probe::{self, Layers},
    problem::{Kind, Problem},
    report::{Entry, Outcome},
};
use anyhow::Result;
use std::time::Duration;

/// Marks the layers that are to blame, if `application` fares worse than one `without_layers`.
pub fn mark(layers: &mut [Entry], application: &Outcome, without_layers: &Outcome, limit: Duration) -> Result<()> {
    let Some(harm_of_all) = harm(application, without_layers) else { return Ok(()) };
    let is_only_layer = layers.len() == 1;
    for layer in layers.iter_mut().filter(|layer| layer.works()) {
        let Ok(library) = &layer.candidate.library else { continue };
        let harm_of_this = if is_only_layer {
            Some(harm_of_all.clone())
        } else {
            harm(&probe::application(Layers::Only(library), limit)?, without_layers)
        };
        if let Some((kind, harm)) = harm_of_this {
            blame(layer, kind, format!("with this layer, {harm}"));
        }
    }
    if !layers.iter().any(|layer| layer.is_a_loss || layer.outcome.is_fatal()) {
        let (kind, harm) = harm_of_all;
        for layer in layers.iter_mut().filter(|layer| layer.works()) {
            blame(layer, kind, format!("it works alone, but with the other layers, {harm}"));
        }
    }
    Ok(())
}

/// How an application fares worse with layers than without, if it does.
fn harm(with_layers: &Outcome, without_layers: &Outcome) -> Option<(Kind, String)> {
    let (left, all) = (with_layers.usable_devices(), without_layers.usable_devices());
    match &with_layers.problem {
        _ if without_layers.is_fatal() => None,
        Some(problem) if with_layers.is_fatal() => Some((problem.kind, problem.reason.clone())),
        _ if left < all => Some((Kind::LostDevices, format!("an application can use {left} of its {all} devices"))),
        _ => None,
    }
}

fn blame(layer: &mut Entry, kind: Kind, reason: String) {
    let advice = format!("Update the layer, or take it out of {}.", layer.origin);
    layer.outcome.problem = Some(Problem::new(kind, reason, advice));
    layer.is_a_loss = true;
}
