//! Suggests corrections for misspelled names.

/// Returns the candidate with the smallest edit distance to `name`, ignoring case, if that distance is at most 1 to 3,
/// depending on the length of `name`.
pub fn find_closest_match<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (name, max_distance) = (name.to_lowercase(), (name.len() / 4).clamp(1, 3));
    let candidates = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(name.len()) <= max_distance);
    let scored_candidates = candidates.map(|candidate| {
        let lowercase = candidate.to_lowercase();
        ((strsim::osa_distance(&name, &lowercase), -strsim::jaro_winkler(&name, &lowercase)), candidate)
    });
    let matches = scored_candidates.filter(|&((distance, _), _)| distance <= max_distance);
    matches.reduce(|best, other| if other.0 < best.0 { other } else { best }).map(|(_, candidate)| candidate)
}

/// Returns a "did you mean" suffix for a message about the unknown `name`, or an empty string if nothing matches.
pub fn format_suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let closest = find_closest_match(name, candidates);
    closest.map(|closest| format!(" (did you mean '{}'?)", closest.escape_debug())).unwrap_or_default()
}
