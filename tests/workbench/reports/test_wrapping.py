from ikp_wb.workbench.reports.wrapping import shortened


def test_a_name_is_cut_between_its_words():
    assert shortened("triton_poi_fused_backward_transpose_unsqueeze_4", 39) == "triton_poi_fused_..._unsqueeze_4"


def test_one_long_word_is_cut_all_the_same():
    assert shortened("abcdefghijklmnopqrstuvwxyz", 12) == "abcdef...xyz"
