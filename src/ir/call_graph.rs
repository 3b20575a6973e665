//! The call graph, and every interprocedural traversal (compare LLVM's `CallGraph` and `LazyCallGraph`).
//!
//! [`CallGraph`] holds the call edges of functions whose bodies are known. [`visit_reachable_symbols`] follows
//! reference edges on demand, for a caller that discovers them during the traversal or that needs only the reachable
//! part.

use cranelift_entity::{EntityRef, EntitySet};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, EdgeRef, Reversed, VisitMap, Walker};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Definition, Function, ModuleInfo, Op, Symbol};
use crate::elf::{Binding, StructorArray};
use crate::target::SymbolId;

/// Node `i` is function `i`. The last node, the *unknown node*, is the callee of every call whose target is unknown,
/// and the caller of every function that such a call may reach.
///
/// An edge's weight is the callee's symbol, if the linker cannot bind that symbol to another definition.
#[derive(Clone)]
pub struct CallGraph(DiGraph<Node, Option<SymbolId>>);

#[derive(Clone, Copy, Default)]
struct Node {
    is_externally_callable: bool,
    calls_external_code: bool,
}

/// How one function uses the module's symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SymbolUses {
    /// The targets of its direct calls.
    pub callees: Vec<SymbolId>,
    pub has_indirect_call: bool,
    /// The module's functions whose addresses it uses other than as a call target.
    pub taken_addresses: Vec<SymbolId>,
}

/// Returns the callees of `function` and the function addresses that it takes, each sorted and without duplicates.
pub fn collect_references(function: &Function, info: &ModuleInfo) -> SymbolUses {
    let mut uses = SymbolUses::default();
    if function.call_sites.is_empty() && !function.list_referenced_symbols().any(|symbol| info.is_function(symbol)) {
        return uses;
    }
    let mut call_targets = Vec::new();
    for value in function.blocks.values().flat_map(|data| data.iter_nodes()) {
        let node = &function[value];
        let callee_count = usize::from(matches!(node.op, Op::Call(_)));
        call_targets.extend(&node.args[..callee_count]);
        for (index, &argument) in node.args.iter().enumerate() {
            if let Op::Address { symbol, offset, .. } = function[argument].op
                && (index >= callee_count || offset != 0)
            {
                uses.taken_addresses.extend(info.is_function(symbol).then_some(symbol));
            }
        }
    }
    // A call through a select or a phi of symbols has those symbols as its callees.
    let mut visited = FxHashSet::default();
    while let Some(value) = call_targets.pop() {
        let node = &function[value];
        match node.op {
            _ if !visited.insert(value) => {}
            Op::Address { symbol, offset: 0, .. } => uses.callees.push(symbol),
            Op::Phi | Op::RegSequence | Op::Extract(_) => call_targets.extend(&node.args),
            Op::Select => call_targets.extend(&node.args[1..]),
            _ => uses.has_indirect_call = true,
        }
    }
    for symbols in [&mut uses.callees, &mut uses.taken_addresses] {
        symbols.sort_unstable();
        symbols.dedup();
    }
    uses
}

/// Calls `visit` once for each symbol that is reachable from `roots`, in breadth-first order, and returns those
/// symbols.
///
/// `visit` appends the symbols that its symbol references to the vector that it receives. Its first error ends the
/// traversal.
pub fn visit_reachable_symbols<E>(
    roots: Vec<SymbolId>,
    mut visit: impl FnMut(SymbolId, &mut Vec<SymbolId>) -> Result<(), E>,
) -> Result<EntitySet<SymbolId>, E> {
    let (mut queue, mut next_index, mut visited) = (roots, 0, EntitySet::new());
    while let Some(&symbol) = queue.get(next_index) {
        next_index += 1;
        if visited.insert(symbol) {
            visit(symbol, &mut queue)?;
        }
    }
    Ok(visited)
}

impl CallGraph {
    /// Builds the graph of a module from the name and the symbol uses of each of its `functions`.
    pub fn new(info: &ModuleInfo, functions: &[(&str, &SymbolUses)]) -> CallGraph {
        let CallGraph(mut graph) = CallGraph::from_calls(functions.len(), []);
        let nodes: FxHashMap<_, _> = functions.iter().map(|&(name, _)| name).zip(graph.node_indices()).collect();
        let unknown_node = NodeIndex::new(functions.len());
        let find_node = |id: SymbolId| {
            let symbol = info.get_symbol(info.resolve_alias(id).0);
            nodes.get(&*symbol.name).copied().filter(|_| info.is_function(id))
        };
        let get_binding = |id: SymbolId| info.get_symbol(id).binding;

        let exported = (0..info.symbols.len()).map(SymbolId::new).filter(|&id| get_binding(id) != Binding::Local);
        let addresses_in_data = info.variables().flat_map(|variable| &variable.pointers).map(|pointer| pointer.symbol);
        let addresses_in_code = functions.iter().flat_map(|(_, uses)| uses.taken_addresses.iter().copied());
        let mut address_taken = addresses_in_code.chain(addresses_in_data);
        for node in exported.chain(address_taken.clone()).filter_map(find_node) {
            if !std::mem::replace(&mut graph[node].is_externally_callable, true) {
                graph.add_edge(unknown_node, node, None);
            }
        }
        // An indirect call is assumed to target another object if a symbol is defined there or may be, if a
        // pointer can enter the module, or if the module creates no function pointer.
        let is_imported = |symbol: &Symbol| {
            matches!(symbol.definition, Definition::External)
                && StructorArray::from_boundary_symbol(&symbol.name).is_none()
        };
        graph[unknown_node].calls_external_code = info.has_external_function_pointers
            || info.symbols.iter().any(is_imported)
            || address_taken.clone().any(|id| get_binding(id) == Binding::Weak && find_node(id).is_some())
            || address_taken.all(|id| find_node(id).is_none());

        for (caller, (_, uses)) in graph.node_indices().zip(functions) {
            for &callee in &uses.callees {
                let (node, is_weak) = (find_node(callee), get_binding(callee) == Binding::Weak);
                if let Some(node) = node {
                    graph.add_edge(caller, node, (!is_weak && info.resolve_alias(callee).1 == 0).then_some(callee));
                }
                graph[caller].calls_external_code |= node.is_none() || is_weak;
            }
            // External code may call back into the module.
            if uses.has_indirect_call || graph[caller].calls_external_code {
                graph.add_edge(caller, unknown_node, None);
            }
        }
        CallGraph(graph)
    }

    /// Builds a graph without linkage information from `(caller, callee)` pairs. Node `function_count` is the unknown
    /// node.
    pub fn from_calls(function_count: usize, calls: impl IntoIterator<Item = (usize, usize)>) -> CallGraph {
        let mut graph = DiGraph::with_capacity(function_count + 1, 0);
        for _ in 0..=function_count {
            graph.add_node(Node::default());
        }
        for (caller, callee) in calls {
            graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), None);
        }
        CallGraph(graph)
    }

    /// Returns the index of the unknown node, which is also the number of functions.
    pub fn get_unknown_node(&self) -> usize {
        self.0.node_count() - 1
    }

    /// Whether function `node` is exported or has its address taken, and so may have unknown callers.
    pub fn is_externally_callable(&self, node: usize) -> bool {
        self.0[NodeIndex::new(node)].is_externally_callable
    }

    /// Whether `node` can call code outside the module. The unknown node always can, since the host may supply a
    /// function pointer.
    pub fn may_call_external_code(&self, node: usize) -> bool {
        node == self.get_unknown_node() || self.calls_external_code(node)
    }

    /// Whether the module's symbols show that `node` calls code outside the module.
    pub fn calls_external_code(&self, node: usize) -> bool {
        self.0[NodeIndex::new(node)].calls_external_code
    }

    pub fn callees(&self, node: usize) -> impl Iterator<Item = usize> {
        self.0.neighbors(NodeIndex::new(node)).map(NodeIndex::index)
    }

    /// Returns the symbol and the node of each callee of `node` that the linker cannot replace.
    pub fn list_non_interposable_callees(&self, node: usize) -> impl Iterator<Item = (SymbolId, usize)> {
        self.0.edges(NodeIndex::new(node)).filter_map(|edge| Some(((*edge.weight())?, edge.target().index())))
    }

    /// Returns the strongly connected components in post-order: callees before their callers.
    pub fn compute_sccs(&self) -> Vec<Vec<usize>> {
        kosaraju_scc(&self.0).into_iter().map(|scc| scc.into_iter().map(NodeIndex::index).collect()).collect()
    }

    /// Returns all functions in a post-order of the direct calls, which ignores the unknown node.
    pub fn list_direct_post_order(&self) -> Vec<usize> {
        let (mut traversal, mut order) = (DfsPostOrder::empty(&self.0), Vec::new());
        traversal.discovered.visit(NodeIndex::<u32>::new(self.get_unknown_node()));
        for root in 0..self.get_unknown_node() {
            traversal.move_to(NodeIndex::new(root));
            order.extend((&mut traversal).iter(&self.0).map(NodeIndex::index));
        }
        order
    }

    /// Returns, for each node, the `join` of `get_value` over that node and all nodes that it can reach.
    ///
    /// `sccs` is the result of [`compute_sccs`](Self::compute_sccs), and `join` is associative, commutative and
    /// idempotent.
    pub fn propagate_to_callers<T: Copy>(
        &self,
        sccs: &[Vec<usize>],
        get_value: impl Fn(usize) -> T,
        join: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut values: Vec<T> = (0..self.0.node_count()).map(get_value).collect();
        for scc in sccs {
            // In a cycle, every member is some member's callee.
            let callees = scc.iter().flat_map(|&node| self.callees(node));
            let joined = callees.map(|callee| values[callee]).fold(values[scc[0]], &join);
            scc.iter().for_each(|&node| values[node] = joined);
        }
        values
    }

    /// Returns, for each node, whether it or a node that it can reach satisfies `predicate`.
    pub fn find_nodes_reaching(&self, sccs: &[Vec<usize>], predicate: impl Fn(usize) -> bool) -> Vec<bool> {
        self.propagate_to_callers(sccs, predicate, |first, second| first || second)
    }

    /// Whether `scc`, one of [`compute_sccs`](Self::compute_sccs), contains a cycle.
    pub fn is_recursive(&self, scc: &[usize]) -> bool {
        scc.len() > 1 || self.callees(scc[0]).any(|callee| callee == scc[0])
    }

    /// Returns `function` and all functions that it can reach, in ascending order.
    pub fn find_reachable_functions(&self, function: usize) -> Vec<usize> {
        if self.callees(function).next().is_none() {
            return vec![function];
        }
        self.collect_functions(Dfs::new(&self.0, NodeIndex::new(function)).iter(&self.0))
    }

    /// Returns `function` and all functions that can reach it, in ascending order.
    pub fn find_transitive_callers(&self, function: usize) -> Vec<usize> {
        self.collect_functions(Dfs::new(&self.0, NodeIndex::new(function)).iter(Reversed(&self.0)))
    }

    fn collect_functions(&self, nodes: impl Iterator<Item = NodeIndex>) -> Vec<usize> {
        let unknown_node = self.get_unknown_node();
        let mut functions: Vec<_> = nodes.map(NodeIndex::index).filter(|&node| node != unknown_node).collect();
        functions.sort_unstable();
        functions
    }

    /// Returns the subgraph of the unknown node and `functions`, which must be in ascending order.
    pub fn extract_subgraph(&self, functions: &[usize]) -> CallGraph {
        let is_retained = |node: usize| node == self.get_unknown_node() || functions.binary_search(&node).is_ok();
        CallGraph(
            self.0.filter_map(|index, &node| is_retained(index.index()).then_some(node), |_, &symbol| Some(symbol)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_propagate_through_cycles_and_the_unknown_node() {
        // 1 and 2 call each other, 2 calls 3 through the unknown node 5, and 4 is isolated.
        let graph = CallGraph::from_calls(5, [(0, 1), (1, 2), (2, 1), (2, 5), (5, 3)]);
        let masks = graph.propagate_to_callers(&graph.compute_sccs(), |node| 1 << node, |first, second| first | second);
        assert_eq!(masks, [0b101111, 0b101110, 0b101110, 0b001000, 0b010000, 0b101000]);
        assert_eq!(graph.find_reachable_functions(2), [1, 2, 3]);
        assert_eq!(graph.find_transitive_callers(3), [0, 1, 2, 3]);
    }
}
