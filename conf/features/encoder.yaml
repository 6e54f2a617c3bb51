_target_: scenecov.features.Encoder
name: vit_small_patch14_dinov2.lvd142m
size: 140
middle: null  # an earlier block or stage, whose map is joined to the last
finetune: 0  # how many last blocks to train; -1 for all
pretrained: true
stored: true
