"""What each report in corpus/reports must give, on the releases that have its bug and on those that do not."""

from command_case import SHIPPED, CommandCase

ALL = ("2.1", "2.8", "2.14")

# The target, the releases that have the bug, its kind, and what the verdict says of right and wrong.
VERDICTS = {
    "slice_huge_step.py": ("eager", ALL, "shape", r"sizes=\[0\].*expected sizes=\[1\]"),
    "as_strided_offset_overflow.py": ("eager", ("2.1",), "out-of-bounds", "reaches past its storage of 8 bytes"),
    "failed_resize_keeps_sizes.py": ("eager", ALL, "out-of-bounds", r"sizes=\[3\].* over a storage of 4 bytes"),
    "narrow_copy_strided_out.py": ("eager", ALL, "values", "cell 1 of a storage"),
    "unfold_backward_scalar_grad.py": ("eager", ALL, "accepts", "expected a refusal"),
    "view_as_complex_size_one.txt": ("eager", ("2.1", "2.8"), "refuses", "stride divisible by 2"),
    "copysign_fake_strides.py": ("fake", ALL, "strides", r"strides=\[3, 1\].*expected .*strides=\[1, 2\]"),
    "threshold_size_one.py": ("meta", ALL, "cosmetic", r"strides=\[1, 2\].*expected .*strides=\[1, 1\]"),
    "as_strided_beyond_slice.py": ("lazy", ALL, "refuses", "the program is refused"),
    "clone_preserve_format.py": ("inductor", ("2.1", "2.8"), "cosmetic", r"strides=\[1, 1\].*expected .*\[1, 2\]"),
    "unfold_empty_dim.py": ("inductor", ("2.1",), "refuses", "ZeroDivisionError"),
    "hash_tiny_storage.py": ("storage-hash", (), "", ""),
    "write_through_gapped_unfold.md": ("aot-eager", ALL, "values", "cell 1 of a storage holds 0; expected 2"),
    "fill_expanded.py": ("inductor", ALL, "values", "cell 0 of a storage holds [56]; expected 3"),
    "shift_rows_on_gpu.py": ("inductor", ("2.8", "2.14"), "values", "cell 4 of a storage holds 1; expected 3"),
    "as_strided_of_intermediate.py": ("inductor", ALL, "out-of-bounds", r"sizes=\[4\].*past its storage of [48] bytes"),
    "as_strided_past_storage.py": ("inductor", ALL, "out-of-bounds", r"sizes=\[20\].*past its storage of 48 bytes"),
    "squeeze_after_write.py": ("aot-eager", ALL, "values", "cell 0 of a storage holds 103; expected 1"),
    "flip_scalar_graph.py": ("inductor", ("2.1", "2.8"), "refuses", "IndexError"),
    "softmax_into_gaps_diff.py": ("eager", ALL, "values", "cell 1 of the storage of out"),
}

# The releases that have the bug. No case need show it, so only the verdict counts.
WHOLE_RUNS = {
    "put_then_add_flipped.py": ("2.8", "2.14"),
    "custom_op_loses_its_copy.py": ("2.8", "2.14"),
    "diagonal_scatter_grad_scaled.py": ("2.8",),
    "row_max_mixed_layouts.py": ("2.8",),
    "index_select_strides.py": ("2.8",),
    "vmap_constant_last_dim.py": ("2.1", "2.8"),
    "item_of_nothing.py": ("2.1",),
    **dict.fromkeys(["two_blocks.md", "prompt_in_docstring.md", "output_block.md", "prose_around_code.md"], ALL),
}

# On the pinned release, the target of the minimized case; or nothing, if the bug is fixed.
CHAINS = {
    "aoti_write_through_row_at_dynamic_offset.py": "aoti",
    "argmax_of_pooled_permuted.py": "inductor",
    "custom_op_sees_offset_of_dropped_clone.py": "inductor",
    "exported_program_on_other_strides.py": "export",
    "fixed_half_batch_norm_channels_last.py": None,
    "fixed_saved_program_with_sliced_constant.py": None,
    "fused_encoder_layer_on_permuted_input.py": "inductor",
    "inductor_clone_between_two_writes.py": "inductor",
    "inductor_roll_in_place_after_index_copy.py": "inductor",
    "saved_view_loses_version_check.py": "inductor",
    "view_of_aliased_input_after_write.py": "aot-eager",
}


class VerdictCase(CommandCase):
    def check_report(self, name: str, release: str, *options: object) -> None:
        target, releases, kind, words = VERDICTS[name]
        has_bug = release in releases
        # The CPU stands in for the GPU, which can show a bug but not that there is none.
        code = 1 if has_bug else 3 if "on_gpu" in name else 0
        stdout, _ = self.stridefuzz("repro", SHIPPED / "reports" / name, *options, code=code)
        summary = self.summary()
        self.assertEqual(summary["verdict"], {0: "does not reproduce", 1: "reproduces", 3: "cannot tell"}[code])
        self.assertEqual(summary["targets"][0]["name"], target)
        if has_bug:
            self.assertRegex(stdout, rf"\[{kind}, \w+\]\. Compared: .*\nin the report: .*{words}")
            if target == "inductor":  # a bug in a valid program is not minimized into a missing check
                self.assertEqual("expect refused" in summary["minimized"], name == "as_strided_past_storage.py")
            calls = [line for line in summary["minimized"].splitlines() if line.endswith(")")]
            self.assertLessEqual(sum(" = storage(" not in line and " = input(" not in line for line in calls), 4)
