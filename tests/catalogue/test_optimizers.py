from family import Family


class TestOptimizers(Family):
    names = """
        adadelta_ asgd_ decayed_adagrad ftrl lamb_ merged_adam_ merged_momentum_ nadam_ radam_
        rprop_ check_finite_and_unscale_ update_loss_scaling_
    """
