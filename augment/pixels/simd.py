"""Vector code written in Python, and compiled for this processor by LLVM.

It uses llvmlite, Numba's code generator, without Numba, whose start-up would outweigh the gain on most jobs.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import binding, ir  # type: ignore[import-untyped]


class Value:
    """An integer, or a vector of integers, in a function that is being written. Its operators add instructions."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw = builder, raw

    def __add__(self, other: "Value | int") -> "Value":
        return self._with(self.builder.add, other)

    def __sub__(self, other: "Value | int") -> "Value":
        return self._with(self.builder.sub, other)

    def __mul__(self, other: "Value | int") -> "Value":
        return self._with(self.builder.mul, other)

    def __and__(self, other: "Value | int") -> "Value":
        return self._with(self.builder.and_, other)

    def __or__(self, other: "Value | int") -> "Value":
        return self._with(self.builder.or_, other)

    def __lshift__(self, other: "Value | int") -> "Value":
        return self._with(self.builder.shl, other)

    def __rshift__(self, other: "Value | int") -> "Value":
        """Keeps the sign."""
        return self._with(self.builder.ashr, other)

    def __lt__(self, other: "Value | int") -> "Value":
        return self._new(self.builder.icmp_signed("<", self.raw, self._like(other)))

    def __gt__(self, other: "Value | int") -> "Value":
        return self._new(self.builder.icmp_signed(">", self.raw, self._like(other)))

    def is_index_below(self, length: "Value") -> "Value":
        return self._new(self.builder.icmp_unsigned("<", self.raw, self._like(length)))

    def where(self, condition: "Value", otherwise: "Value | int") -> "Value":
        return self._new(self.builder.select(condition.raw, self.raw, self._like(otherwise)))

    def at_most(self, most: "Value | int") -> "Value":
        return self.where(self < most, most)

    def at_least(self, least: "Value | int") -> "Value":
        return self.where(self > least, least)

    def min(self) -> "Value":
        return self._reduced("smin")

    def max(self) -> "Value":
        return self._reduced("smax")

    def astype(self, bits: int) -> "Value":
        """Each value, cut or extended to so many bits."""
        convert = self.builder.trunc if bits < self._bits else self.builder.sext
        return self._new(convert(self.raw, _type(bits, self._lanes)))

    def view(self, bits: int) -> "Value":
        """The same bytes, divided into values of so many bits."""
        return self._new(self.builder.bitcast(self.raw, _type(bits, self._lanes * self._bits // bits)))

    def repeat(self, lanes: int) -> "Value":
        vector = self.builder.insert_element(_type(self._bits, lanes)(None), self.raw, _type(32)(0))
        return self._new(self.builder.shuffle_vector(vector, vector, _type(32, lanes)(None)))

    def lane(self, index: int) -> "Value":
        return self._new(self.builder.extract_element(self.raw, _type(32)(index)))

    def take(self, lanes: Sequence[int]) -> "Value":
        return self._new(self.builder.shuffle_vector(self.raw, self.raw, _vector(32, lanes)))

    # The rest take this value as an address.

    def load(self, bits: int, lanes: int = 0) -> "Value":
        return self._new(self.builder.load(self._pointer(), align=1, typ=_type(bits, lanes)))

    def store(self, value: "Value") -> None:
        self.builder.store(value.raw, self._pointer(), align=1)

    def prefetch(self) -> None:
        """Start loading it into the cache. Any address is safe."""
        hints = [_type(32)(hint) for hint in (0, 3, 1)]  # for reading, into every level, as data
        _call(self.builder, "llvm.prefetch.p0", ir.VoidType(), [self._pointer(), *hints])

    def gather(self, offsets: "Value", bits: int) -> "Value":
        """One value from each of these offsets, in bytes."""
        result = _type(bits, offsets._lanes)(None)
        for lane in range(offsets._lanes):
            offset = self._new(self.builder.zext(offsets.lane(lane).raw, self.raw.type))
            result = self.builder.insert_element(result, (self + offset).load(bits).raw, _type(32)(lane))
        return self._new(result)

    @property
    def _lanes(self) -> int:
        return int(getattr(self.raw.type, "count", 0))

    @property
    def _bits(self) -> int:
        return int((self.raw.type.element if self._lanes else self.raw.type).width)

    def _new(self, raw: Any) -> "Value":
        return Value(self.builder, raw)

    def _with(self, instruction: Callable[[Any, Any], Any], other: "Value | int") -> "Value":
        return self._new(instruction(self.raw, self._like(other)))

    def _like(self, other: "Value | int") -> Any:
        if isinstance(other, int):
            return self.raw.type([other] * self._lanes if self._lanes else other)
        return (other.repeat(self._lanes) if self._lanes > other._lanes else other).raw

    def _reduced(self, how: str) -> "Value":
        name = f"llvm.vector.reduce.{how}.v{self._lanes}i{self._bits}"
        return self._new(_call(self.builder, name, _type(self._bits), [self.raw]))

    def _pointer(self) -> Any:
        return self.builder.inttoptr(self.raw, ir.PointerType())


Values = Sequence[Value]


class Function:
    """A function that is being written. Its arguments are 64-bit integers, and it returns nothing."""

    def __init__(self, arguments: int, cpu: str | None = None) -> None:
        """`cpu` is LLVM's name for the processor to compile for, if not this one."""
        self._cpu = cpu or binding.get_host_cpu_name()
        self.features = "" if cpu else binding.get_host_cpu_features().flatten()
        self._module = ir.Module()
        function = ir.Function(self._module, ir.FunctionType(ir.VoidType(), [_type(64)] * arguments), "kernel")
        self._builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Value(self._builder, argument) for argument in function.args]

    def constant(self, bits: int, values: Sequence[int]) -> Value:
        return Value(self._builder, _vector(bits, values))

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """An instruction of this processor's own, on 64 bytes. It is applied to each half of an argument of 128."""
        halves = []
        for lanes in (range(64), range(64, 128)):
            raw = [(one.take(lanes) if one._lanes > 64 else one).raw for one in arguments]
            halves.append(_call(self._builder, name, raw[0].type, raw))
        return Value(self._builder, self._builder.shuffle_vector(*halves, _vector(32, range(128))))

    @contextlib.contextmanager
    def loop(self, stop: Value, step: int = 1) -> Iterator[Value]:
        """Counts from 0. The body runs at least once."""
        builder = self._builder
        before, body = builder.block, builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        index = Value(builder, builder.phi(stop.raw.type))
        yield index
        following = index + step
        index.raw.add_incoming(stop.raw.type(0), before)
        index.raw.add_incoming(following.raw, builder.block)
        builder.cbranch((following < stop).raw, body, after := builder.append_basic_block())
        builder.position_at_end(after)

    def fold(self, stop: Value, first: Values, step: Callable[[Values, Value], Values]) -> Values:
        """A loop, of at least one turn, that makes new values from the last ones and its index."""
        builder, before = self._builder, self._builder.block
        with self.loop(stop) as index:
            last = [builder.phi(value.raw.type) for value in first]
            new = step([Value(builder, raw) for raw in last], index)
            for raw, start, following in zip(last, first, new, strict=True):
                raw.add_incoming(start.raw, before)
                raw.add_incoming(following.raw, builder.block)
        return new

    def choose(self, condition: Value, then: Callable[[], Values], otherwise: Callable[[], Values]) -> Values:
        """Only the branch that is chosen runs."""
        builder, results = self._builder, []
        with builder.if_else(condition.raw) as branches:
            for branch, write in zip(branches, (then, otherwise), strict=True):
                with branch:
                    results.append((write(), builder.block))
        chosen = [builder.phi(value.raw.type) for value in results[0][0]]
        for values, block in results:
            for raw, value in zip(chosen, values, strict=True):
                raw.add_incoming(value.raw, block)
        return [Value(builder, raw) for raw in chosen]

    def compile(self) -> Callable[..., None]:
        """The result releases the GIL while it runs."""
        self._builder.ret_void()
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
            self._cpu, self.features, jit=True
        )
        module = binding.parse_assembly(str(self._module), binding.create_context())
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(self.arguments))
        compiled = signature(engine.get_function_address("kernel"))
        vars(compiled)["engine"] = engine  # which owns the machine code
        return compiled


def _call(builder: Any, name: str, result: Any, arguments: Sequence[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, signature, name), arguments)


def _vector(bits: int, values: Sequence[int]) -> Any:
    return _type(bits, len(values))(list(values))


def _type(bits: int, lanes: int = 0) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes) if lanes else ir.IntType(bits)
