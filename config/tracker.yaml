# The tracker node's parameters, at their defaults. Copy this file and pass it as
# params_file:=PATH. Launch arguments of the same names override it.
/**:
  ros__parameters:
    # Which tracker runs: struck, hybrid or fusion. All three run on a CPU, with no download.
    tracker: struck
    # Where the array work runs: auto (a GPU for hybrid and fusion, if there is one), cpu, cuda or cuda:N.
    device: auto
    # A pretrained ConvNet for hybrid or fusion, by its timm name. Empty means the package's own network.
    backbone: ""
    # A file with that ConvNet's weights. Empty means the model hub's, downloaded once.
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
    # Seconds without an image before targets count as lost. 0 means 2, or three of a slow camera's intervals.
    camera_timeout: 0.0
    # What a click on ~/click or the overlay means: corners (two make a box) or pick (as on ~/pick).
    click_mode: corners
    # A folder with SAM 2.1 tiny, which outlines a picked object. Empty means the model hub's.
    segment_weights: ""
    # The classes on the topic detections that start targets, such as [person, cup]; "*" means all.
    follow_classes: ""
    # Detections that score less are ignored.
    min_detection_score: 0.5
    # The size that the detector's boxes are in, such as "640x640". Empty means the image's.
    detector_size: ""
    # How the detector fits the image into that size: stretch, letterbox, pad or crop.
    detector_resize: stretch
    # The frame in which the selected target is filtered and published, such as odom. Empty means the image's.
    fixed_frame: ""
    # The targets' height in metres, which gives a range when there is no depth camera. 0 means none.
    target_height: 0.0
    # Which targets get a TF frame: all, selected or none.
    target_frames: all
    # Whether the image is raw or rectified. auto takes a topic such as image_rect as rectified.
    calibration: auto
    # The most seconds between the stamps of an image and its depth.
    depth_tolerance: 0.02
    # The camera's TF frame, in place of what the images, the depth and camera_info say.
    camera_frame: ""
    # Whether that frame has z forward (optical) or x forward (body). auto asks TF.
    camera_axes: auto
    # Whether a stereo pair's right-hand camera has its own frame or the left one's: auto, own or left.
    stereo_frame: auto
    # The file of ~/save_targets and ~/load_targets. If it exists, it is loaded on configure.
    targets_file: ""
