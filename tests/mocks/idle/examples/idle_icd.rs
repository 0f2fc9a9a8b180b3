//! The driver as a pure ICD.

clforge::driver!(export clforge_idle::Idle);
