include supervisor/ctl/local.mk
