# The tracker node's parameters, at their defaults. Copy this file and pass it as
# params_file:=PATH. Launch arguments of the same names override it.
/**:
  ros__parameters:
    # struck needs no weights and no GPU. hybrid and fusion need torch and timm.
    tracker: struck
    # Where the array work runs: auto (a GPU for hybrid and fusion, if there is one), cpu, cuda or cuda:N.
    device: auto
    # The ConvNet's timm name. Empty means the tracker's own, resnet18.tv_in1k.
    backbone: ""
    # A file with the ConvNet's weights. Empty means the model hub's, downloaded once.
    weights: ""
    # Seeds the learners' random choices.
    seed: 0
    # Requests for more targets than this are refused.
    max_targets: 64
    # Seconds of stamp time until a lost target is dropped; 0 means never.
    lost_timeout: 60.0
    # The most threads that OpenCV, BLAS and torch each compute on.
    threads: 2
    # Configure and activate at start. False leaves that to a lifecycle manager.
    autostart: true
    # A target on the first frame, as "x,y,width,height". Empty waits for ~/add_targets.
    box: ""
    # raw reads the topic image; compressed reads image/compressed.
    image_transport: raw
    # The most pictures a second on each of ~/overlay, ~/support_vectors and ~/score_map.
    picture_rate: 15.0
    # Seconds without an image before targets count as lost.
    camera_timeout: 2.0
    # The classes on the topic detections that start targets, such as [person, cup]; "*" means all.
    follow_classes: ""
    # Detections that score less are ignored.
    min_detection_score: 0.5
    # Whether the image is raw or rectified. auto takes a topic such as image_rect as rectified.
    calibration: auto
    # The most seconds between the stamps of an image and its depth.
    depth_tolerance: 0.02
    # The file of ~/save_targets and ~/load_targets. If it exists, it is loaded on configure.
    targets_file: ""
