//! Puts each call to the rules, and turns what they or the checks of handles find into findings.

use crate::{
    inspection::Inspection,
    objects::{Fault, History, ObjectNames},
    report::{Id, Placed},
};
use clforge::{
    layer::Call,
    print::{Printer, Syntax},
    printable,
    sys::{
        CL_SUCCESS,
        meta::{ParamRole, Role},
    },
};
use clforge_cltrace::render;
use clforge_explain::{self as explain, Rules, Violation};
use clforge_findings::{Finding, Kind, Severity, Shown};
use clforge_support::{arguments::CallCopy, lock};

/// How much of what a call's arguments point to is printed with it.
const PRINTED_BYTES: usize = 128;

/// The rule that a call which is being made breaks, if any, and the counter of the finding that says so meanwhile.
pub struct Broken(Option<Box<Violation>>, Option<Id>);

impl Broken {
    pub const NONE: Self = Self(None, None);
}

impl Inspection<'_> {
    #[inline(always)]
    pub fn rules<'r>(&'r self, call: &'r Call) -> Rules<'r, Self> {
        Rules::new(self.next, self, call)
    }

    /// Acts on what the rules have found. The call may be failed here, so that the driver never sees it.
    #[inline(always)]
    pub fn before_call(&self, call: &mut Call, violation: Option<Box<Violation>>) -> Broken {
        let Some(violation) = violation else { return Broken::NONE };
        let counter = self.announce(call, &violation);
        Broken(Some(violation), counter)
    }

    /// Makes the call unless it has been made, and reports a failure or a broken rule.
    #[inline(always)]
    pub fn after_call(&self, call: &mut Call, broken: Broken) {
        if call.proceed() != CL_SUCCESS || broken.0.is_some() {
            self.explain(call, broken);
        }
    }

    #[cold]
    #[inline(never)]
    fn explain(&self, call: &Call, Broken(violation, counter): Broken) {
        if let Some(finding) = self.rules(call).after(&self.plan.rules, violation) {
            self.report_rule(call, finding);
        }
        self.withdraw(Broken(None, counter));
    }

    /// The driver may crash on a broken rule, so the call is stopped, or else a finding is written before it, and
    /// withdrawn when it returns.
    #[cold]
    fn announce(&self, call: &mut Call, broken: &Violation) -> Option<Id> {
        if let Some(status) = broken.stop_with() {
            call.fail(status);
            return None;
        }
        let mut finding = self.of_rule(call, broken.finding_before_call(call.command()));
        finding.title += ", and did not return";
        self.begin_unfinished(finding)
    }

    /// Writes what to say if the process ends while the driver builds a program.
    #[cold]
    pub fn announce_build(&self, call: &Call) -> Broken {
        let title = format!("the process ended inside {}", call.command().name());
        let mut detail =
            String::from("Unless it was interrupted, the driver has crashed on this program or its options.");
        detail.extend(self.rules(call).remark_on_build_options().map(|remark| format!("\n{}", printable(&remark))));
        let finding = Finding::new(Kind::EndedInBuild, Severity::Warning, title, detail);
        Broken(None, self.begin_unfinished(self.in_call(call, finding)))
    }

    /// Writes a finding that is shown only if its counter is never ended.
    pub fn begin_unfinished(&self, finding: Finding) -> Option<Id> {
        let counter = self.report.counter_for(finding, Shown::IfUnfinished)?;
        self.report.counters.begin(counter);
        Some(counter)
    }

    #[inline(always)]
    pub fn withdraw(&self, broken: Broken) {
        if let Some(counter) = broken.1 {
            self.report.counters.end(counter);
        }
    }

    #[cold]
    fn report_rule(&self, call: &Call, finding: explain::Finding) {
        let (info, mut finding) = (call.command().info(), self.of_rule(call, finding));
        if info.has(Role::Enqueues) || info.has(Role::Waits) {
            let is_wait =
                info.has(Role::Waits) || info.position(ParamRole::Blocking).is_some_and(|flag| call.bits(flag) != 0);
            let schedule = lock(&self.schedule);
            finding = schedule.with_earlier_launches(finding, call.status(), is_wait);
            finding = schedule.with_failed_user_event(finding, call.status());
        }
        self.report.add(finding);
    }

    fn of_rule(&self, call: &Call, found: explain::Finding) -> Finding {
        let severity = match found.severity {
            explain::Severity::Error => Severity::Error,
            explain::Severity::Warning => Severity::Warning,
            explain::Severity::Note => Severity::Note,
        };
        let explain::Finding { kind, title, detail, objects, .. } = found;
        let finding = Finding::with_kind_named(kind, severity, title, detail);
        let objects = objects.iter().filter_map(|&address| self.tracker.objects.get(address));
        objects.fold(self.in_call(call, finding), |finding, object| History::of(&object).add_to(finding))
    }

    #[cold]
    pub fn stop(&self, call: &mut Call, Fault { mut finding, status }: Fault) {
        call.fail(status);
        finding.detail = "The call was stopped, since a driver can crash on it.".into();
        self.report.add(self.in_call(call, finding));
    }

    /// Adds the call that this thread is in, and its place.
    pub fn in_call(&self, call: &Call, finding: Finding) -> Finding {
        Finding { call: Some(self.call_text(call)), ..finding }.at(self.report.site(call.command()).place)
    }

    pub fn call_text(&self, call: &Call) -> String {
        let mut text = format!("{}(", call.command().name());
        let mut printer =
            Printer { out: &mut text, syntax: Syntax::Text, names: &mut ObjectNames(self.checker, String::new()) };
        render::arguments(&mut printer, call.command(), &CallCopy::of_inputs(call, PRINTED_BYTES).record());
        text + ")"
    }
}
