use super::Candidate;
pub fn drivers() -> Vec<Candidate> {
    Vec::new()
}
pub fn layers() -> Vec<Candidate> {
    Vec::new()
}
