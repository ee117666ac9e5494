"""The views: each fits one learner on some blocks, and scores rows that it did not see."""
