"""One Qiskit classifier in Qulacs, in TensorCircuit-NG, and as a cotengra tree under JAX.

Each peer gives (forward, gradient): functions of X that return ⟨Z⟩ of the qubit that is read, and
its gradient in the features. The weights are bound beforehand, so no peer spends time on them.
"""

from functools import reduce
from itertools import count

import numpy as np
from qiskit.circuit import ParameterExpression
from qiskit.quantum_info import Operator, Pauli


def gate_list(encoding, ansatz, weights):
    """(name, qubits, a matrix or an angle), with runs of fixed one-qubit gates multiplied out."""
    circuit = encoding.compose(ansatz.assign_parameters(weights))
    gates, latest = [], {}
    for item in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in item.qubits]
        if item.params and isinstance(item.params[0], ParameterExpression):
            gates.append([item.name.replace("p", "rz"), qubits, item.params[0]])
        elif len(qubits) > 1:
            gates.append([item.name, qubits, None])
        elif latest.get(qubits[0], [None])[0] == "matrix":
            latest[qubits[0]][2] = Operator(item.operation).data @ latest[qubits[0]][2]
            continue
        else:
            gates.append(["matrix", qubits, Operator(item.operation).data])
        latest.update(dict.fromkeys(qubits, gates[-1]))
    return gates


def angle_function(gates, features, modules):
    """x ↦ the angles of the gates that take features."""
    import sympy

    angles = [value.sympify() for _, _, value in gates if isinstance(value, ParameterExpression)]
    return sympy.lambdify([[sympy.Symbol(p.name) for p in features]], angles, modules)


def qulacs_peers(encoding, ansatz, weights, read):
    """{name: peer} for each of Qulacs's ways to merge gates. The angles must be linear."""
    import qulacs
    from qulacs.circuit import QuantumCircuitOptimizer

    n, gates = encoding.num_qubits, gate_list(encoding, ansatz, weights)
    angles = angle_function(gates, encoding.parameters, "numpy")
    # Qulacs turns the other way round.
    slopes = -np.array([angles(unit) for unit in np.eye(encoding.num_parameters)])
    observable, state = qulacs.Observable(n), qulacs.QuantumState(n)
    observable.add_operator(1.0, f"Z {read}")
    last = max(i for i, gate in enumerate(gates) if isinstance(gate[2], ParameterExpression))

    def add(circuit, name, qubits, value):
        if name == "matrix":
            circuit.add_dense_matrix_gate(qubits[0], value)
        elif value is None:
            {"cx": circuit.add_CNOT_gate, "cz": circuit.add_CZ_gate}[name](*qubits)
        else:
            getattr(circuit, f"add_parametric_{name.upper()}_gate")(qubits[0], 0.0)

    def peer(block):
        circuit, fixed = qulacs.ParametricQuantumCircuit(n), qulacs.QuantumCircuit(n)
        for i, gate in enumerate(gates):
            add(circuit if i <= last else fixed, *gate)
        if block:
            QuantumCircuitOptimizer().optimize(fixed, block)
        for i in range(fixed.get_gate_count()):
            circuit.add_gate(fixed.get_gate(i))

        def bind(x):
            for i, angle in enumerate(x @ slopes):
                circuit.set_parameter(i, angle)

        def value(x):
            bind(x)
            state.set_zero_state()
            circuit.update_quantum_state(state)
            return observable.get_expectation_value(state).real

        def gradient(x):
            bind(x)
            return slopes @ circuit.backprop(observable)

        return lambda X: np.array([*map(value, X)]), lambda X: np.array([*map(gradient, X)])

    return {f"Qulacs, blocks of {block}" if block else "Qulacs": peer(block) for block in (0, 2, 3)}


def _compiled(expectation):
    import jax

    batch = jax.jit(jax.vmap(expectation)), jax.jit(jax.vmap(jax.grad(expectation)))
    return [lambda X, function=function: np.asarray(function(X)) for function in batch]


def _light_cone(gates, read):
    reached, kept = {read}, []
    for gate in reversed(gates):
        if reached & set(gate[1]):
            reached.update(gate[1])
            kept.append(gate)
    return kept[::-1], sorted(reached)


def tensorcircuit_peer(encoding, ansatz, weights, read):
    import cotengra
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    optimizer = cotengra.ReusableHyperOptimizer(
        methods=["greedy"], minimize="combo", max_repeats=16, parallel=False
    )
    tc.set_contractor("custom", optimizer=optimizer, preprocessing=True)
    gates, cone = _light_cone(gate_list(encoding, ansatz, weights), read)
    angles = angle_function(gates, encoding.parameters, "jax")

    def expectation(x):
        circuit, values = tc.Circuit(len(cone)), iter(angles(x))
        for name, qubits, value in gates:
            wires = map(cone.index, qubits)
            if name == "matrix":
                circuit.any(*wires, unitary=value)
            else:
                getattr(circuit, name)(*wires, **({} if value is None else {"theta": next(values)}))
        return circuit.expectation([tc.gates.z(), [cone.index(read)]], reuse=False).real

    return _compiled(expectation)


def cotengra_peer(encoding, ansatz, weights, read):
    """The light cone of ket and bra, with controls as shared indices and constants folded."""
    import cotengra
    import jax.numpy as jnp

    gates, cone = _light_cone(gate_list(encoding, ansatz, weights), read)
    angles = angle_function(gates, encoding.parameters, "jax")
    names, paulis = count(), {f"r{p.lower()}": Pauli(p).to_matrix() for p in "XYZ"}
    # Each qubit's gates before its first joint one make a vector. Later features have tensors.
    wire, openings, fixed, turning = {}, {qubit: [] for qubit in cone}, [], []
    last, numbers = {}, count()
    for name, qubits, value in gates:
        if len(qubits) == 1 and name != "matrix":
            value = paulis[name], next(numbers)
        if len(qubits) == 1 and qubits[0] not in wire:
            openings[qubits[0]].append(value)
            continue
        for qubit in qubits:
            if qubit not in wire:
                wire[qubit] = ("start", qubit)
        target, new = qubits[-1], next(names)
        if name == "matrix" and target in last:
            tensor = last[target]
            tensor[1] = np.tensordot(value, tensor[1], 1)
            continue
        for qubit in qubits:
            last.pop(qubit, None)
        if name == "cz":
            fixed.append([[wire[q] for q in qubits], np.array([[1, 1], [1, -1]], complex)])
            continue
        if name == "cx":
            flips = np.stack([np.eye(2), paulis["rx"]], axis=2)
            fixed.append([[new, wire[target], wire[qubits[0]]], flips])
        else:
            (fixed if name == "matrix" else turning).append([[new, wire[target]], value])
        if name in ("cx", "matrix"):
            last[target] = fixed[-1]
        wire[target] = new

    ends = {wire.get(qubit, ("start", qubit)) for qubit in cone}
    ket = [[("start", qubit)] for qubit in cone] + [legs for legs, _ in turning + fixed]
    bra = [[leg if leg in ends else ("bra", leg) for leg in legs] for legs in ket]
    inputs = [*ket, *bra, [wire.get(read, ("start", read))]]
    inputs, output, sizes = cotengra.utils.canonicalize_inputs(
        inputs, [], shapes=[(2,) * len(legs) for legs in inputs]
    )[:3]
    search = cotengra.HyperOptimizer(
        methods=["greedy", "labels"],
        minimize="combo",
        max_repeats=12,
        max_time=10,
        reconf_opts={},
        parallel=False,
    )
    tree = search.search(inputs, output, sizes)
    first = len(cone) + len(turning)
    constants = {first + i: tensor for i, (_, tensor) in enumerate(fixed)}
    constants |= {len(ket) + i: tensor.conj() for i, tensor in constants.items()}
    constants[2 * len(ket)] = np.array([1, -1], complex)
    contract = cotengra.array_contract_expression(
        inputs, output, sizes, optimize=tree, constants=constants, cache=False
    )

    def expectation(x):
        halves = jnp.stack(angles(x)) / 2
        cosines, sines = jnp.cos(halves), jnp.sin(halves)

        def matrix(gate):
            if isinstance(gate, tuple):
                return cosines[gate[1]] * np.eye(2) - 1j * sines[gate[1]] * gate[0]
            return gate

        zero = jnp.array([1, 0], complex)
        arrays = [reduce(lambda v, g: matrix(g) @ v, openings[q], zero) for q in cone]
        arrays += [matrix(gate) for _, gate in turning]
        return contract(*arrays, *(array.conj() for array in arrays)).real

    return _compiled(expectation)
