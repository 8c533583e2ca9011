# What AWS does that its schemas do not say. Each section is a resource type without its "AWS::", or a glob of types,
# and every section that matches applies. Paths are written as in `spec.ignore`.
#
# For undeclared values (none of these touches a declared one):
#   defaults    what a path holds if nobody set it. Nested maps are paths; lists compare as sets. Also:
#                 !OneOf [a, b]   !Like "glob*"   !SameAs Other.Property   !If [Property, "glob*", then, else]
#                 !IfDeclared [Property, then, else]
#               null means that it is normally absent. For a policy, give its statements with every value a list.
#   usual       the same, as a last resort where neither `defaults` nor the schema knows the path
#   chosen      AWS picks the value, so any is fine at first sight. It is pinned, and a change is drift.
#   moving      changes by itself: neither reported nor pinned
#   guarded     lists of rules or grants, in which an element is drift even at first sight
#   partial     lists of which a template declares only some elements, and the read returns all
#   ownPolicy   a policy that starts as one statement, which allows only its own account
# For declared values:
#   sets, ordered   lists whose order is irrelevant, or matters
#   keys        the fields that identify an element, by the name of the list
#   caseless    comes back in another case
#   abridged    a version that comes back shorter
#   hourly      Unix seconds that come back rounded down to the hour
#   renamed     keys that come back under another name
#   freeForm    maps whose keys are the user's
#   unreturned  collections that a read may lack though they are in force
#   returned    scalars that a read lacks only if they were removed
# And:
#   secret      never shown, whatever the name suggests
#   identifier  where else a template states a part of the Cloud Control identifier: in a property, as
#               Property=text if that property is declared, or always as =text
#   generatedId the physical id that CloudFormation generates is known to the service too
#   groupedBy   the property that names a group, outside whose default the identifier finds nothing
#   arn         the end of the ARN that is the identifier, less the physical id
#   contributes how a resource shows in another's live model: see ContributionRule in rules.rs

# Only names that several services use belong here, but for `secret`, where too much does no harm.
"*":
  usual:
    Enabled: true
    State: !OneOf [ENABLED, ACTIVE, AVAILABLE, Active, active, available, RUNNING]
    Status: !OneOf [ENABLED, Enabled, ACTIVE, Active, active, AVAILABLE, available, CREATE_COMPLETE]
    AutoMinorVersionUpgrade: true
    Path: /
    BackupRetentionPeriod: 1
    DesiredState: RUNNING
    PricingPlan: ON_DEMAND
    "**.*Architecture": !OneOf [X86_64, x86_64]
    "**.*VersionNumber": 1
  chosen:
    - "*MaintenanceWindow*"
    - PreferredBackupWindow
    - SnapshotWindow
    - EngineVersion
    - ClientToken
    - "*.CallerReference"
    - CallerReference
    - SecurityGroupIds
    - VpcSecurityGroupIds
    - VpcId
    - "**.PrivateIpAddress"
    - Id
  sets:
    - "**.*Ids"
    - "**.*Arns"
    - "**.*ARNs"
    - "**.*Zones"
    - "**.*Methods"
    - "**.*Headers"
    - "**.*Cidrs"
    - "**.*Groups"
    - "**.*Types"
    - "**.*Scopes"
    - "**.*Flows"
    - "**.*URLs"
    - "**.*Exports"
    - "**.*Protocols"
    - "**.*Attributes"
    - "**.*Regions"
    - "**.*Permissions"
    - "**.Values"
    - "**.Events"
    - "**.Subnets"
    - "**.Aliases"
    - "**.Roles"
    - "**.Users"
    - "**.Addresses"
  ordered:
    - "**.Command"
    - "**.Commands"
    - "**.EntryPoint"
    - "**.Args"
    - "**.Arguments"
    - "**.Steps"
    - "**.Columns"
    - "**.Processors"
  caseless: ["*MaintenanceWindow", "*Type", Engine, "**.Protocol", "**.AllowHeaders", "**.ExposeHeaders"]
  freeForm: ["**.Variables", "**.EnvironmentVariables", "**.Labels"]
  returned: [PermissionsBoundary, "**.*Tags[*].Value"]
  secret:
    - "**.Variables.*"
    - "**.*EnvironmentVariables.*"
    - "**.*EnvironmentVariables[*].Value"
    - "**.Environment[*].Value"
    - "**.Env[*].Value"
    - "**.DefaultArguments.*"
    - "**.UserData"
    - "**.Command[*]"
    - "**.Commands[*]"
    - "**.Entry*oint[*]"
    - "**.Args[*]"
    - "**.Arguments"
    - "**.ZipFile"
    - "**.HeaderValue"
    - "**.SearchString*"
    - "**.HttpHeaderConfig.Values"

AccessAnalyzer::Analyzer:
  defaults: {AnalyzerConfiguration.UnusedAccessConfiguration.UnusedAccessAge: 90}
ACMPCA::CertificateAuthority:
  defaults: {KeyStorageSecurityStandard: !Like "FIPS_140_2_LEVEL_*", UsageMode: GENERAL_PURPOSE}
ACMPCA::Permission:
  sets: [Actions]
AmazonMQ::Broker:
  defaults: {AuthenticationStrategy: !OneOf [SIMPLE, simple], EncryptionOptions.UseAwsOwnedKey: true}
  chosen: [SecurityGroups, SubnetIds, StorageType, Configuration]
  caseless: [AuthenticationStrategy]
  abridged: [EngineVersion]
AmazonMQ::Configuration:
  caseless: [AuthenticationStrategy]
  abridged: [EngineVersion]
  chosen: [Description, AuthenticationStrategy]
Amplify::App:
  defaults: {Platform: WEB, CacheConfig.Type: !Like "AMPLIFY_MANAGED*", JobConfig.BuildComputeType: STANDARD_8GB}
Amplify::Branch:
  defaults: {EnableAutoBuild: true}
Amplify::Domain:
  defaults: {CertificateSettings.CertificateType: AMPLIFY_MANAGED}
ApiGateway::ApiKey:
  defaults: {Enabled: false}
  chosen: [Value]
  secret: [Value]
ApiGateway::Authorizer:
  defaults: {AuthType: !OneOf [custom, cognito_user_pools], AuthorizerResultTtlInSeconds: 300}
ApiGateway::BasePathMapping:
  defaults: {BasePath: (none)}
ApiGateway::DomainName:
  defaults:
    SecurityPolicy: !OneOf [TLS_1_0, TLS_1_2]
    EndpointConfiguration.Types: [EDGE]
    RoutingMode: BASE_PATH_MAPPING_ONLY
ApiGateway::DomainNameV2:
  defaults: {SecurityPolicy: TLS_1_2, RoutingMode: BASE_PATH_MAPPING_ONLY}
ApiGateway::GatewayResponse:
  defaults: {ResponseTemplates.application/json: '{"message":$context.error.messageString}'}
  chosen: [StatusCode]
ApiGateway::Method:
  defaults:
    AuthorizationType: NONE
    Integration:
      ResponseTransferMode: BUFFERED
      TimeoutInMillis: 29000
      PassthroughBehavior: WHEN_NO_MATCH
      ConnectionType: INTERNET
  chosen: [Integration.CacheNamespace]
ApiGateway::RestApi:
  defaults:
    SecurityPolicy: !OneOf [TLS_1_0, TLS_1_2]
    ApiKeySourceType: HEADER
    EndpointConfiguration: {Types: [EDGE], IpAddressType: !OneOf [ipv4, dualstack]}
ApiGateway::Stage:
  defaults:
    CacheClusterSize: "0.5"
    "MethodSettings[*]":
      CacheTtlInSeconds: 300
      ThrottlingBurstLimit: !OneOf [5000, -1]
      ThrottlingRateLimit: !OneOf [10000, -1]
  chosen: [CanarySetting.DeploymentId]
  keys: {MethodSettings: [HttpMethod, ResourcePath]}
ApiGatewayV2::Api:
  defaults:
    RouteSelectionExpression: $request.method $request.path
    ApiKeySelectionExpression: $request.header.x-api-key
  sets: [CorsConfiguration.*]
ApiGatewayV2::Authorizer:
  defaults: {AuthorizerResultTtlInSeconds: !OneOf [0, 300]}
ApiGatewayV2::DomainName:
  defaults:
    "DomainNameConfigurations[*]": {SecurityPolicy: TLS_1_2, EndpointType: REGIONAL}
    RoutingMode: API_MAPPING_ONLY
ApiGatewayV2::Integration:
  defaults:
    ConnectionType: INTERNET
    TimeoutInMillis: !OneOf [29000, 30000]
    PayloadFormatVersion: "1.0"
    PassthroughBehavior: WHEN_NO_MATCH
    IntegrationMethod: POST
ApiGatewayV2::Stage:
  moving: [DeploymentId]
AppConfig::ConfigurationProfile:
  defaults: {Type: AWS.Freeform}
AppConfig::DeploymentStrategy:
  defaults: {GrowthType: LINEAR}
AppConfig::ExtensionAssociation:
  defaults: {ExtensionVersionNumber: 1}
AppFlow::Flow:
  defaults: {FlowStatus: Active}
  chosen: [KMSArn]
ApplicationAutoScaling::ScalingPolicy:
  chosen: [ResourceId, ServiceNamespace, ScalableDimension]
ApplicationInsights::Application:
  chosen: [CWEMonitorEnabled]
ApplicationSignals::ServiceLevelObjective:
  defaults:
    Goal: {WarningThreshold: 50, AttainmentGoal: 99, Interval.RollingInterval: {DurationUnit: DAY, Duration: 7}}
AppRunner::AutoScalingConfiguration:
  defaults: {MaxConcurrency: 100, MaxSize: 25, MinSize: 1}
AppRunner::Service:
  defaults:
    HealthCheckConfiguration:
      Path: /
      UnhealthyThreshold: 5
      Timeout: 2
      HealthyThreshold: 1
      Protocol: TCP
      Interval: 5
    NetworkConfiguration.IngressConfiguration.IsPubliclyAccessible: true
    InstanceConfiguration: {Cpu: "1024", Memory: "2048"}
    SourceConfiguration.ImageRepository.ImageConfiguration.Port: "8080"
AppRunner::VpcConnector:
  chosen: [SecurityGroups]
AppStream::Fleet:
  defaults: {FleetType: ON_DEMAND, StreamView: APP, DisconnectTimeoutInSeconds: 900, MaxUserDurationInSeconds: 57600}
AppSync::Api:
  chosen: [Dns]
AppSync::ApiKey:
  hourly: [Expires]
  chosen: [Expires]
AppSync::FunctionConfiguration:
  defaults: {FunctionVersion: 2018-05-29}
AppSync::GraphQLApi:
  defaults: {IntrospectionConfig: ENABLED, Visibility: GLOBAL, ApiType: GRAPHQL}
AppSync::Resolver:
  defaults: {Kind: UNIT}
  ordered: [PipelineConfig.Functions]
APS::Workspace:
  defaults:
    WorkspaceConfiguration:
      RuleQueryOffsetInSeconds: 60
      RetentionPeriodInDays: 150
      OutOfOrderTimeWindowInSeconds: 60
Athena::WorkGroup:
  defaults:
    State: ENABLED
    WorkGroupConfiguration: {EnforceWorkGroupConfiguration: true, PublishCloudWatchMetricsEnabled: true}
  moving: [WorkGroupConfiguration.EngineVersion.EffectiveEngineVersion]
AutoScaling::AutoScalingGroup:
  defaults:
    Cooldown: 300
    HealthCheckGracePeriod: 0
    HealthCheckType: EC2
    "Tags[*].ResourceType": auto-scaling-group
    DefaultInstanceWarmup: -1
    TerminationPolicies: [Default]
    AvailabilityZoneDistribution.CapacityDistributionStrategy: balanced-best-effort
    InstanceLifecyclePolicy.RetentionTriggers.TerminateHookAbandon: terminate
    MixedInstancesPolicy.InstancesDistribution:
      OnDemandAllocationStrategy: prioritized
      OnDemandPercentageAboveBaseCapacity: 100
      SpotInstancePools: 2
      SpotAllocationStrategy: lowest-price
    "LifecycleHookSpecificationList[*]": {HeartbeatTimeout: 3600, DefaultResult: ABANDON}
  chosen: ["**.LaunchTemplateName", "**.LaunchTemplateId", TrafficSources]
  ordered: [TerminationPolicies, MixedInstancesPolicy.LaunchTemplate.Overrides]
  keys: {LifecycleHookSpecificationList: [LifecycleHookName]}
AutoScaling::LaunchConfiguration:
  defaults: {InstanceMonitoring: true}
AutoScaling::LifecycleHook:
  defaults: {HeartbeatTimeout: 3600, DefaultResult: ABANDON}
  contributes:
    - to: AWS::AutoScaling::AutoScalingGroup
      by: AutoScalingGroupName
      at: LifecycleHookSpecificationList
      element: {LifecycleHookName: !Ref PhysicalId}
AutoScaling::ScalingPolicy:
  defaults: {PolicyType: SimpleScaling, MetricAggregationType: Average}
AutoScaling::ScheduledAction:
  moving: [StartTime]
AutoScaling::WarmPool:
  defaults: {PoolState: Stopped}
Backup::*:
  usual: {"**.ScheduleExpressionTimezone": Etc/UTC}
Backup::BackupPlan:
  defaults: {"BackupPlan.BackupPlanRule[*]": {CompletionWindowMinutes: 10080, StartWindowMinutes: 480}}
Backup::BackupVault:
  chosen: [EncryptionKeyArn]
Backup::Framework:
  chosen: ["FrameworkControls[*].ControlScope"]
Backup::RestoreTestingPlan:
  defaults: {RecoveryPointSelection.SelectionWindowDays: 30, StartWindowHours: 24}
Batch::ComputeEnvironment:
  defaults: {State: ENABLED}
  chosen: [ComputeResources.Ec2Configuration]
  moving: [ComputeResources.DesiredvCpus]
  caseless: [ComputeResources.Type, State]
Batch::JobDefinition:
  defaults: {"**.RuntimePlatform": {OperatingSystemFamily: LINUX, CpuArchitecture: X86_64}}
Batch::JobQueue:
  defaults: {State: ENABLED}
  chosen: [JobQueueType]
Batch::SchedulingPolicy:
  defaults: {FairsharePolicy.ShareDecaySeconds: 600}
Bedrock::Agent:
  defaults: {IdleSessionTTLInSeconds: 600}
  chosen: [PromptOverrideConfiguration]
Bedrock::AgentAlias:
  chosen: [RoutingConfiguration]
Bedrock::DataSource:
  defaults: {DataDeletionPolicy: DELETE}
  chosen: [VectorIngestionConfiguration]
Bedrock::Guardrail:
  defaults:
    "**":
      "*Action": BLOCK
      "*Enabled": true
      "*Modalities": [TEXT]
      TierName: CLASSIC
BedrockAgentCore::Runtime:
  defaults: {ProtocolConfiguration: HTTP, LifecycleConfiguration: {IdleRuntimeSessionTimeout: 900, MaxLifetime: 28800}}
Budgets::Budget:
  defaults: {Budget.CostTypes.Include*: true}
  chosen: [Budget.TimePeriod]
  unreturned: [NotificationsWithSubscribers]
Cassandra::*:
  ordered: ["**.*KeyColumns"]
Cassandra::Keyspace:
  defaults: {ReplicationSpecification.ReplicationStrategy: SINGLE_REGION}
Cassandra::Table:
  defaults: {BillingMode.Mode: ON_DEMAND}
  moving: [WarmThroughput]
CE::AnomalySubscription:
  chosen: [ThresholdExpression]
CE::CostCategory:
  defaults: {"Rules[*].Type": REGULAR}
  ordered: [Rules]
CertificateManager::Certificate:
  defaults: {KeyAlgorithm: RSA_2048, CertificateTransparencyLoggingPreference: ENABLED}
Chatbot::*:
  defaults: {GuardrailPolicies: [arn:aws:iam::aws:policy/AdministratorAccess]}
CleanRoomsML::*:
  ordered: ["**.Entrypoint"]
CloudFormation::StackSet:
  defaults: {PermissionModel: SELF_MANAGED, ExecutionRoleName: AWSCloudFormationStackSetExecutionRole}
  chosen: [AdministrationRoleARN]
CloudFront::ContinuousDeploymentPolicy:
  chosen: [ContinuousDeploymentPolicyConfig.Single*PolicyConfig]
CloudFront::Distribution:
  defaults:
    DistributionConfig:
      HttpVersion: !OneOf [http1.1, http2]
      PriceClass: PriceClass_All
      "**": {AllowedMethods: [GET, HEAD], CachedMethods: [GET, HEAD], DefaultTTL: 86400, MaxTTL: 31536000}
      "Origins[*]":
        ConnectionAttempts: 3
        ConnectionTimeout: 10
        "*OriginConfig":
          HTTPPort: 80
          HTTPSPort: 443
          OriginKeepaliveTimeout: 5
          OriginReadTimeout: 30
          OriginSSLProtocols: [SSLv3, TLSv1]
      ViewerCertificate:
        CloudFrontDefaultCertificate: true
        MinimumProtocolVersion: !OneOf [SSLv3, TLSv1]
        SslSupportMethod: vip
      "CustomErrorResponses[*].ErrorCachingMinTTL": !OneOf [10, 300]
  chosen: [DistributionConfig.OriginGroups.Quantity, DistributionConfig.IPV6Enabled]
  ordered: [DistributionConfig.CacheBehaviors]
CloudFront::Function:
  chosen: [FunctionMetadata]
CloudFront::VpcOrigin:
  defaults: {VpcOriginEndpointConfig: {OriginSSLProtocols: [SSLv3, TLSv1], HTTPPort: 80, HTTPSPort: 443}}
CloudTrail::EventDataStore:
  defaults:
    MultiRegionEnabled: true
    TerminationProtectionEnabled: true
    IngestionEnabled: true
    RetentionPeriod: !OneOf [366, 2557]
    BillingMode: EXTENDABLE_RETENTION_PRICING
  chosen: [AdvancedEventSelectors]
CloudTrail::Trail:
  defaults:
    EventSelectors: [{IncludeManagementEvents: true, ReadWriteType: All}]
    "EventSelectors[*]": {IncludeManagementEvents: true, ReadWriteType: All}
CloudWatch::*:
  usual: {ActionsEnabled: true}
CloudWatch::Alarm:
  defaults: {ActionsEnabled: true, TreatMissingData: missing, "Metrics[*].ReturnData": true}
CloudWatch::InsightRule:
  defaults: {RuleState: ENABLED}
CloudWatch::MetricStream:
  sets: ["*Filters", "**.MetricNames", "**.AdditionalStatistics"]
CodeArtifact::Domain:
  chosen: [EncryptionKey]
CodeArtifact::Repository:
  ordered: [Upstreams]
CodeBuild::Fleet:
  defaults: {OverflowBehavior: QUEUE}
CodeBuild::Project:
  defaults:
    TimeoutInMinutes: !If [Environment.Type, "*LAMBDA*", 15, 60]
    QueuedTimeoutInMinutes: 480
    Visibility: PRIVATE
    Cache.Type: NO_CACHE
    Environment: {ImagePullCredentialsType: CODEBUILD, "EnvironmentVariables[*].Type": PLAINTEXT}
    LogsConfig.CloudWatchLogs.Status: ENABLED
CodeCommit::Repository:
  chosen: [KmsKeyId]
CodeDeploy::Application:
  defaults: {ComputePlatform: Server}
CodeDeploy::DeploymentConfig:
  defaults: {ComputePlatform: Server}
CodeDeploy::DeploymentGroup:
  defaults:
    OutdatedInstancesStrategy: UPDATE
    DeploymentConfigName: CodeDeployDefault.OneAtATime
    DeploymentStyle: {DeploymentType: IN_PLACE, DeploymentOption: WITHOUT_TRAFFIC_CONTROL}
CodeGuruProfiler::ProfilingGroup:
  defaults: {ComputePlatform: Default}
CodePipeline::Pipeline:
  defaults: {"Stages[*].Actions[*].RunOrder": 1, PipelineType: !OneOf [V1, V2], ExecutionMode: SUPERSEDED}
  chosen: [Triggers]
  ordered: [Stages, "Stages[*].Actions"]
CodeStarConnections::Connection:
  chosen: [HostArn]
CodeStarNotifications::NotificationRule:
  defaults: {Status: ENABLED}
Cognito::IdentityPool:
  guarded: [CognitoIdentityProviders]
Cognito::UserPool:
  defaults:
    AdminCreateUserConfig.UnusedAccountValidityDays:
      !OneOf [7, !SameAs Policies.PasswordPolicy.TemporaryPasswordValidityDays]
    Policies:
      PasswordPolicy:
        MinimumLength: 8
        TemporaryPasswordValidityDays: 7
        Require*: !IfDeclared [Policies.PasswordPolicy, false, true]
      SignInPolicy.AllowedFirstAuthFactors: [PASSWORD]
    UserPoolTier: !OneOf [ESSENTIALS, LITE]
    EmailConfiguration.EmailSendingAccount: COGNITO_DEFAULT
    VerificationMessageTemplate.DefaultEmailOption: CONFIRM_WITH_CODE
    WebAuthnFactorConfiguration: SINGLE_FACTOR
    IssuerConfiguration.Type: ORIGINAL
    AccountRecoverySetting.RecoveryMechanisms:
      - {Name: verified_email, Priority: 1}
      - {Name: verified_phone_number, Priority: 2}
  chosen: [Schema]
  partial: [Schema]
Cognito::UserPoolClient:
  defaults:
    AuthSessionValidity: 3
    RefreshTokenValidity: 30
    TokenValidityUnits: {AccessToken: hours, IdToken: hours, RefreshToken: days}
    EnableTokenRevocation: true
    PreventUserExistenceErrors: LEGACY
  sets: [SupportedIdentityProviders]
Cognito::UserPoolDomain:
  defaults: {ManagedLoginVersion: 1}
Cognito::UserPoolIdentityProvider:
  chosen:
    - ProviderDetails.S*BindingURI
    - ProviderDetails.ActiveEncryptionCertificate
    - ProviderDetails.*_url*
    - ProviderDetails.token_request_method
    - ProviderDetails.oidc_issuer
    - AttributeMapping.username
Config::ConfigRule:
  defaults: {EvaluationModes: [{Mode: DETECTIVE}]}
  moving: [Compliance]
Config::ConfigurationAggregator:
  sets: [AccountAggregationSources]
Config::ConfigurationRecorder:
  defaults: {RecordingMode.RecordingFrequency: CONTINUOUS}
  chosen: [RecordingGroup.RecordingStrategy]
DataBrew::Dataset:
  chosen: [Source]
DataSync::LocationS3:
  defaults: {S3StorageClass: STANDARD, Subdirectory: /}
DataSync::Task:
  chosen: [Options]
  defaults: {TaskMode: BASIC}
DAX::ParameterGroup:
  defaults: {ParameterNameValues.*-ttl-millis: 300000}
DLM::LifecyclePolicy:
  defaults:
    CreateInterval: 1
    RetainInterval: 7
    PolicyDetails:
      ResourceLocations: [CLOUD]
      PolicyType: EBS_SNAPSHOT_MANAGEMENT
      "Schedules[*].CreateRule.Location": CLOUD
  chosen: ["PolicyDetails.Schedules[*].CreateRule.Times"]
DMS::*:
  chosen: [KmsKeyId]
  caseless: ["*Identifier"]
DMS::ReplicationInstance:
  defaults: {AllocatedStorage: 50, PubliclyAccessible: true}
DocDB::*:
  defaults: {BackupRetentionPeriod: 1, Port: 27017}
  chosen: [KmsKeyId, CACertificateIdentifier]
  caseless: ["*Identifier", "*GroupName"]
DocDBElastic::Cluster:
  defaults: {BackupRetentionPeriod: 1, ShardInstanceCount: 2}
  chosen: [KmsKeyId, SubnetIds]
DSQL::Cluster:
  defaults: {DeletionProtectionEnabled: true}
DynamoDB::*Table:
  defaults: {BillingMode: PROVISIONED, "**.RecoveryPeriodInDays": 35, "**.TableClass": STANDARD, "**.SSEType": KMS}
  chosen: ["**.GlobalTableSettingsReplicationMode", SSESpecification.KMSMasterKeyId]
  moving: ["**.WarmThroughput"]
  unreturned: [SSESpecification]
  ordered: ["**.KeySchema"]
  keys: {Replicas: [Region]}
EC2::*:
  usual: {SourceDestCheck: true}
  chosen: ["**.PrivateIpAddresses"]
  sets: [SecurityGroupIngress, SecurityGroupEgress, "**.IpRanges"]
EC2::CapacityReservation:
  defaults: {EndDateType: unlimited, InstanceMatchCriteria: open}
  moving: [TagSpecifications]
EC2::ClientVpnEndpoint:
  defaults: {TransportProtocol: udp, VpnPort: 443, SessionTimeoutHours: 24, DisconnectOnSessionTimeout: true}
EC2::CustomerGateway:
  defaults: {BgpAsn: 65000}
EC2::DHCPOptions:
  ordered: [DomainNameServers, NtpServers]
EC2::EIP:
  defaults: {PublicIpv4Pool: amazon, Domain: vpc}
EC2::EIPAssociation:
  chosen: [NetworkInterfaceId, InstanceId, EIP]
  contributes:
    - {to: AWS::EC2::EIP, by: AllocationId, at: NetworkInterfaceId}
    - {to: AWS::EC2::EIP, by: AllocationId, at: InstanceId}
    - {to: AWS::EC2::EIP, by: EIP, at: NetworkInterfaceId}
    - {to: AWS::EC2::EIP, by: EIP, at: InstanceId}
EC2::FlowLog:
  defaults:
    LogFormat: >-
      ${version} ${account-id} ${interface-id} ${srcaddr} ${dstaddr} ${srcport} ${dstport} ${protocol} ${packets}
      ${bytes} ${start} ${end} ${action} ${log-status}
    MaxAggregationInterval: 600
    LogDestinationType: cloud-watch-logs
    DestinationOptions.FileFormat: plain-text
EC2::Instance:
  defaults:
    InstanceInitiatedShutdownBehavior: stop
    SourceDestCheck: true
    PrivateDnsNameOptions.HostnameType: ip-name
    MetadataOptions:
      HttpEndpoint: enabled
      HttpPutResponseHopLimit: !OneOf [1, 2]
      HttpTokens: !OneOf [optional, required]
  chosen:
    - BlockDeviceMappings
    - CpuOptions
    - CreditSpecification
    - EbsOptimized
    - NetworkInterfaces
    - SecurityGroups
    - SubnetId
    - Volumes
  partial: [BlockDeviceMappings, Volumes, NetworkInterfaces]
  keys: {NetworkInterfaces: [DeviceIndex]}
EC2::InstanceConnectEndpoint:
  chosen: [PreserveClientIp]
EC2::IPAM:
  defaults: {Tier: advanced, MeteredAccount: ipam-owner}
EC2::IPAMPool:
  defaults: {PublicIpSource: !OneOf [byoip, amazon]}
EC2::KeyPair:
  defaults: {KeyType: rsa, KeyFormat: pem}
EC2::NatGateway:
  defaults: {ConnectivityType: public, AvailabilityMode: zonal}
  contributes: [{to: AWS::EC2::EIP, by: AllocationId, at: NetworkInterfaceId}]
EC2::NetworkAclEntry:
  defaults: {Icmp: {Code: -1, Type: -1}}
EC2::NetworkInterface:
  defaults:
    InterfaceType: interface
    SecondaryPrivateIpAddressCount: !If [PrivateIpAddresses.1.Primary, "*", !Like "*", 0]
  chosen: [GroupSet]
EC2::PlacementGroup:
  defaults: {SpreadLevel: rack, Strategy: cluster}
EC2::PrefixList:
  keys: {Entries: [Cidr]}
  guarded: [Entries]
EC2::Route:
  identifier: {CidrBlock: [DestinationCidrBlock, DestinationIpv6CidrBlock, DestinationPrefixListId]}
EC2::SecurityGroup:
  defaults:
    GroupDescription: default VPC security group
    "SecurityGroupEgress[*]": !OneOf [{IpProtocol: "-1", CidrIp: 0.0.0.0/0}, {IpProtocol: "-1", CidrIpv6: "::/0"}]
  chosen: [GroupName]
  guarded: [SecurityGroupIngress, SecurityGroupEgress]
  returned: ["SecurityGroup*gress[*].Cidr*", "SecurityGroup*gress[*].*GroupId", "SecurityGroup*gress[*].*PrefixListId"]
EC2::SecurityGroupEgress:
  defaults: {FromPort: -1, ToPort: -1}
  contributes:
    - to: AWS::EC2::SecurityGroup
      by: GroupId
      at: SecurityGroupEgress
      element:
        IpProtocol: !Ref IpProtocol
        FromPort: !Ref FromPort
        ToPort: !Ref ToPort
        CidrIp: !Ref CidrIp
        CidrIpv6: !Ref CidrIpv6
        DestinationSecurityGroupId: !Ref DestinationSecurityGroupId
        DestinationPrefixListId: !Ref DestinationPrefixListId
EC2::SecurityGroupIngress:
  defaults: {FromPort: -1, ToPort: -1}
  chosen: [GroupName, SourceSecurityGroupName]
  contributes:
    - to: AWS::EC2::SecurityGroup
      by: GroupId
      at: SecurityGroupIngress
      element: &ingress
        IpProtocol: !Ref IpProtocol
        FromPort: !Ref FromPort
        ToPort: !Ref ToPort
        CidrIp: !Ref CidrIp
        CidrIpv6: !Ref CidrIpv6
        SourceSecurityGroupId: !Ref SourceSecurityGroupId
        SourcePrefixListId: !Ref SourcePrefixListId
    - {to: AWS::EC2::SecurityGroup, by: GroupName, at: SecurityGroupIngress, element: *ingress}
EC2::Subnet:
  defaults: {PrivateDnsNameOptionsOnLaunch.HostnameType: ip-name}
EC2::SubnetCidrBlock:
  contributes: [{to: AWS::EC2::Subnet, by: SubnetId, at: Ipv6CidrBlock}]
EC2::TransitGateway:
  defaults:
    AmazonSideAsn: 64512
    DefaultRouteTableAssociation: enable
    DefaultRouteTablePropagation: enable
    DnsSupport: enable
    VpnEcmpSupport: enable
  chosen: ["*DefaultRouteTableId"]
EC2::TransitGateway*Attachment:
  defaults: {Options: {DnsSupport: !OneOf [enable, disable], SecurityGroupReferencingSupport: !OneOf [enable, disable]}}
EC2::TransitGatewayConnect:
  defaults: {Options.Protocol: gre}
EC2::VerifiedAccessInstance:
  chosen: [LoggingConfigurations]
EC2::Volume:
  defaults:
    VolumeType: gp2
    Throughput: 125
    Iops: !If [VolumeType, gp2, !Like "*", 3000]
  chosen: [KmsKeyId]
EC2::VolumeAttachment:
  contributes:
    - {to: AWS::EC2::Instance, by: InstanceId, at: Volumes, element: {VolumeId: !Ref VolumeId}}
    - {to: AWS::EC2::Instance, by: InstanceId, at: BlockDeviceMappings, element: {DeviceName: !Ref Device}}
EC2::VPC:
  defaults: {EnableDnsSupport: true}
EC2::VPCCidrBlock:
  chosen: [Ipv6CidrBlock, Ipv6Pool]
EC2::VPCEndpoint:
  defaults:
    VpcEndpointType: Gateway
    PolicyDocument: [{Effect: Allow, Principal: {AWS: ["*"]}, Action: ["*"], Resource: ["*"]}]
  chosen: [DnsOptions]
EC2::VPCEndpointService:
  defaults: {AcceptanceRequired: true, PayerResponsibility: ServiceOwner}
EC2::VPCEndpointServicePermissions:
  guarded: [AllowedPrincipals]
  sets: [AllowedPrincipals]
EC2::VPCGatewayAttachment:
  identifier: {AttachmentType: [InternetGatewayId=IGW, VpnGatewayId=VGW]}
EC2::VPNConnection:
  defaults: {"*Ipv4NetworkCidr": 0.0.0.0/0, OutsideIpAddressType: PublicIpv4, TunnelBandwidth: standard}
  chosen: [VpnTunnelOptionsSpecifications]
  partial: [VpnTunnelOptionsSpecifications]
EC2::VPNGateway:
  defaults: {AmazonSideAsn: 64512}
ECR::RegistryScanningConfiguration:
  defaults: {ScanType: BASIC}
ECR::Repository*:
  defaults: {ImageTagMutability: MUTABLE}
  chosen: [EncryptionConfiguration.KmsKey]
ECS::CapacityProvider:
  defaults:
    AutoScalingGroupProvider:
      ManagedDraining: ENABLED
      ManagedScaling:
        TargetCapacity: 100
        MinimumScalingStepSize: 1
        MaximumScalingStepSize: 10000
        InstanceWarmupPeriod: 300
ECS::ClusterCapacityProviderAssociations:
  contributes:
    - {to: AWS::ECS::Cluster, by: Cluster, at: CapacityProviders}
    - {to: AWS::ECS::Cluster, by: Cluster, at: DefaultCapacityProviderStrategy}
ECS::Service:
  identifier: {Cluster: [=default]}
  defaults:
    SchedulingStrategy: REPLICA
    DeploymentController.Type: ECS
    AvailabilityZoneRebalancing: !OneOf [ENABLED, DISABLED]
    LaunchType: EC2
    DesiredCount: !OneOf [0, 1]
    DeploymentConfiguration:
      Strategy: ROLLING
      MaximumPercent: !If [SchedulingStrategy, DAEMON, 100, 200]
      MinimumHealthyPercent: !If [SchedulingStrategy, DAEMON, 0, 100]
      DeploymentCircuitBreaker: {ResetOnHealthyTask: true, ThresholdConfiguration: {Type: BOUNDED_PERCENT, Value: 50}}
  chosen: [PlatformVersion]
  ordered: [PlacementStrategies]
ECS::TaskDefinition:
  freeForm: ["**.DockerLabels"]
  defaults:
    NetworkMode: bridge
    "ContainerDefinitions[*]":
      Essential: true
      VersionConsistency: enabled
      "PortMappings[*].Protocol": tcp
      HealthCheck: {Interval: 30, Timeout: 5, Retries: 3}
  chosen: ["ContainerDefinitions[*].PortMappings[*].HostPort"]
EFS::FileSystem:
  defaults:
    PerformanceMode: generalPurpose
    ThroughputMode: bursting
    FileSystemProtection.ReplicationOverwriteProtection: ENABLED
  chosen: [KmsKeyId]
EFS::MountTarget:
  chosen: [IpAddress]
EKS::AccessEntry:
  defaults: {Type: STANDARD}
  chosen: [Username]
  guarded: [AccessPolicies]
EKS::Addon:
  chosen: [AddonVersion, NamespaceConfig]
EKS::Cluster:
  defaults:
    ResourcesVpcConfig:
      EndpointPublicAccess: true
      PublicAccessCidrs: [0.0.0.0/0]
      ControlPlaneEgressMode: AWS_MANAGED
    UpgradePolicy.SupportType: EXTENDED
    AccessConfig.AuthenticationMode: CONFIG_MAP
  chosen: [Version, KubernetesNetworkConfig.ServiceIpv4Cidr]
EKS::FargateProfile:
  chosen: [Subnets]
  sets: [Selectors]
EKS::Nodegroup:
  defaults: {CapacityType: ON_DEMAND, DiskSize: 20, InstanceTypes: [t3.medium], UpdateConfig.MaxUnavailable: 1}
  chosen: [AmiType, ReleaseVersion, ScalingConfig, Version]
ElastiCache::*:
  defaults:
    Port: !If [Engine, memcached, 11211, 6379]
    AZMode: single-az
    AtRestEncryptionEnabled: !If [Engine, valkey, true, false]
    AutomaticFailoverEnabled: !If [ClusterMode, enabled, true, false]
    ClusterMode: !OneOf [enabled, disabled]
    Engine: redis
  chosen: [NumCacheClusters, NumNodeGroups, ReplicasPerNodeGroup, "*Endpoint", MajorEngineVersion, DailySnapshotTime]
  abridged: [EngineVersion]
  caseless: ["*Name", "*Id"]
ElastiCache::ServerlessCache:
  chosen: [SubnetIds, Description]
ElastiCache::User:
  defaults: {AuthenticationMode.Type: !IfDeclared [NoPasswordRequired, no-password-required, password]}
ElasticBeanstalk::*:
  defaults: {Tier: {Name: WebServer, Type: Standard, Version: "1.0"}}
  chosen: [OptionSettings, PlatformArn, SolutionStackName, CNAMEPrefix]
  partial: [OptionSettings]
  keys: {OptionSettings: [Namespace, OptionName]}
  secret: ["OptionSettings[aws:elasticbeanstalk:application:environment*].Value"]
ElasticLoadBalancing::LoadBalancer:
  caseless: ["**.InstanceProtocol"]
  defaults:
    ConnectionDrainingPolicy.Timeout: 300
    ConnectionSettings.IdleTimeout: 60
    Scheme: internet-facing
  chosen: [HealthCheck, SecurityGroups]
  moving: [Instances]
ElasticLoadBalancingV2::Listener*:
  defaults:
    SslPolicy: ELBSecurityPolicy-2016-08
    "*Actions[*]":
      RedirectConfig: {Host: "#{host}", Path: "/#{path}", Port: "#{port}", Protocol: "#{protocol}", Query: "#{query}"}
    ListenerAttributes:
      "[routing.http.response.server.enabled].Value": true
      "[tcp.idle_timeout.seconds].Value": 350
  chosen: ["*Actions[*].ForwardConfig", "*Actions[*].Order"]
  partial: [ListenerAttributes]
  sets: [Conditions]
ElasticLoadBalancingV2::LoadBalancer:
  defaults:
    Type: application
    Scheme: internet-facing
    EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: "on"
    LoadBalancerAttributes:
      "[client_keep_alive.seconds].Value": 3600
      "[dns_record.client_routing_policy].Value": any_availability_zone
      "[idle_timeout.timeout_seconds].Value": 60
      "[ipv6.deny_all_igw_traffic].Value": !If [Scheme, internal, true, false]
      "[load_balancing.cross_zone.enabled].Value": !If [Type, application, true, false]
      "[routing.http.desync_mitigation_mode].Value": defensive
      "[routing.http.xff_header_processing.mode].Value": append
      "[routing.http2.enabled].Value": true
  chosen: [SecurityGroups]
  partial: [LoadBalancerAttributes]
ElasticLoadBalancingV2::TargetGroup:
  defaults:
    TargetType: instance
    ProtocolVersion: HTTP1
    HealthCheckEnabled: !If [TargetType, lambda, false, true]
    HealthCheckIntervalSeconds: !OneOf [10, 30, 35]
    HealthCheckTimeoutSeconds: !OneOf [5, 6, 10, 30]
    HealthCheckPath: !OneOf [/, /AWS.ALB/healthcheck]
    HealthCheckPort: !OneOf [traffic-port, 80]
    HealthCheckProtocol: !OneOf [HTTP, HTTPS, TCP]
    HealthyThresholdCount: 5
    UnhealthyThresholdCount: 2
    Matcher: {HttpCode: !OneOf [200, 200-399], GrpcCode: 12}
    TargetGroupAttributes:
      "[deregistration_delay.connection_termination.enabled].Value": !If [Protocol, "*UDP", true, false]
      "[deregistration_delay.timeout_seconds].Value": 300
      "[load_balancing.algorithm.type].Value": round_robin
      "[load_balancing.cross_zone.enabled].Value": use_load_balancer_configuration
      "[stickiness.*_cookie.duration_seconds].Value": 86400
      "[stickiness.type].Value": !OneOf [lb_cookie, source_ip, source_ip_dest_ip_proto]
      "[target_failover.*].Value": no_rebalance
      "[target_group_health.*.minimum_healthy_targets.count].Value": 1
      "[target_health_state.unhealthy.connection_termination.enabled].Value": true
  chosen: ["TargetGroupAttributes[preserve_client_ip.enabled]"]
  partial: [TargetGroupAttributes]
  moving: [Targets]
EMR::Cluster:
  defaults: {StepConcurrencyLevel: 1, ScaleDownBehavior: TERMINATE_AT_TASK_COMPLETION, VisibleToAllUsers: true}
EMRServerless::Application:
  defaults:
    Architecture: X86_64
    MaximumCapacity.Disk: 400000 GB
    MonitoringConfiguration.ManagedPersistenceMonitoringConfiguration.Enabled: true
    AutoStartConfiguration.Enabled: true
    AutoStopConfiguration: {Enabled: true, IdleTimeoutMinutes: 15}
Events::ApiDestination:
  defaults: {InvocationRateLimitPerSecond: 300}
Events::Archive:
  sets: [EventPattern.**]
Events::Connection:
  secret: [AuthParameters]
Events::EventBusPolicy:
  contributes: [{to: AWS::Events::EventBus, by: EventBusName, at: Policy}]
Events::Rule:
  defaults: {State: ENABLED}
  guarded: [Targets]
  arn: rule/
  sets: [EventPattern.**]
EventSchemas::Discoverer:
  defaults: {CrossAccount: true}
FIS::ExperimentTemplate:
  defaults: {ExperimentOptions: {EmptyTargetResolutionMode: fail, AccountTargeting: single-account}}
FSx::*:
  defaults: {StorageType: SSD}
  chosen: [KmsKeyId, FileSystemTypeVersion, "**.WeeklyMaintenanceStartTime", "**.DailyAutomaticBackupStartTime"]
GameLift::Fleet:
  defaults: {FleetType: ON_DEMAND, ComputeType: EC2, NewGameSessionProtectionPolicy: NoProtection}
GlobalAccelerator::Accelerator:
  chosen: [IpAddresses]
GlobalAccelerator::EndpointGroup:
  defaults: {HealthCheckIntervalSeconds: 30, HealthCheckProtocol: TCP, ThresholdCount: 3, TrafficDialPercentage: 100}
  chosen: [HealthCheckPort]
GlobalAccelerator::Listener:
  defaults: {Protocol: TCP}
  sets: [PortRanges]
Glue::*:
  identifier: {CatalogId: [=$account]}
  ordered: ["**.PartitionKeys"]
  freeForm: ["**.DefaultArguments"]
Glue::Classifier:
  defaults: {CsvClassifier: {Delimiter: ",", QuoteSymbol: '"', ContainsHeader: UNKNOWN, DisableValueTrimming: true}}
Glue::Crawler:
  defaults:
    RecrawlPolicy.RecrawlBehavior: CRAWL_EVERYTHING
    SchemaChangePolicy: {UpdateBehavior: UPDATE_IN_DATABASE, DeleteBehavior: DEPRECATE_IN_DATABASE}
Glue::Database:
  defaults:
    DatabaseInput.CreateTableDefaultPermissions:
      [{Permissions: [ALL], Principal: {DataLakePrincipalIdentifier: IAM_ALLOWED_PRINCIPALS}}]
Glue::Job:
  defaults:
    JobMode: SCRIPT
    ExecutionProperty.MaxConcurrentRuns: 1
    Timeout: !OneOf [480, 2880]
    WorkerType: G.1X
    NumberOfWorkers: 10
  chosen: [AllocatedCapacity, MaxCapacity, GlueVersion, Command.PythonVersion]
Glue::MLTransform:
  defaults: {MaxCapacity: 10, Timeout: 2880}
  chosen: [GlueVersion]
Glue::Schema:
  chosen: [Registry, CheckpointVersion]
Glue::Table:
  identifier: {Name: [TableInput.Name]}
  freeForm: ["**.Parameters"]
Glue::Trigger:
  defaults: {Predicate.Logical: AND}
Grafana::Workspace:
  chosen: [GrafanaVersion]
GuardDuty::Detector:
  defaults: {FindingPublishingFrequency: SIX_HOURS}
  chosen: [DataSources, Features]
  partial: [Features, "Features[*].AdditionalConfiguration"]
GuardDuty::Filter:
  defaults: {Action: NOOP, Rank: 1}
  renamed: {Eq: Equals, Neq: NotEquals, Gt: GreaterThan, Gte: GreaterThanOrEqual, Lt: LessThan, Lte: LessThanOrEqual}
IAM::*:
  moving: [AttachmentCount, DefaultVersionId, IsAttachable, PermissionsBoundaryUsageCount, RoleId]
IAM::Group:
  guarded: [Policies, ManagedPolicyArns]
IAM::GroupPolicy:
  contributes: [{to: AWS::IAM::Group, by: GroupName, at: Policies, element: {PolicyName: !Ref PolicyName}}]
IAM::InstanceProfile:
  guarded: [Roles]
IAM::ManagedPolicy:
  partial: [Roles, Users, Groups]
  contributes:
    - {to: AWS::IAM::Role, by: Roles, at: ManagedPolicyArns, element: !Ref PhysicalId}
    - {to: AWS::IAM::User, by: Users, at: ManagedPolicyArns, element: !Ref PhysicalId}
    - {to: AWS::IAM::Group, by: Groups, at: ManagedPolicyArns, element: !Ref PhysicalId}
IAM::OIDCProvider:
  chosen: [ThumbprintList]
  sets: [ClientIdList, ThumbprintList]
  caseless: [ThumbprintList]
IAM::Policy:
  contributes:
    - to: AWS::IAM::Role
      by: Roles
      at: Policies
      element: &inline {PolicyName: !Ref PolicyName, PolicyDocument: !Ref PolicyDocument}
      declares: true
    - {to: AWS::IAM::User, by: Users, at: Policies, element: *inline, declares: true}
    - {to: AWS::IAM::Group, by: Groups, at: Policies, element: *inline, declares: true}
IAM::Role:
  defaults: {MaxSessionDuration: 3600}
  guarded: [Policies, ManagedPolicyArns]
  contributes: [{to: AWS::IAM::ManagedPolicy, by: ManagedPolicyArns, at: Roles, element: !Ref PhysicalId}]
IAM::RolePolicy:
  contributes: [{to: AWS::IAM::Role, by: RoleName, at: Policies, element: {PolicyName: !Ref PolicyName}}]
IAM::SAMLProvider:
  defaults: {AssertionEncryptionMode: Allowed}
IAM::User:
  guarded: [Policies, ManagedPolicyArns, Groups]
  unreturned: [LoginProfile]
  contributes: [{to: AWS::IAM::ManagedPolicy, by: ManagedPolicyArns, at: Users, element: !Ref PhysicalId}]
IAM::UserPolicy:
  contributes: [{to: AWS::IAM::User, by: UserName, at: Policies, element: {PolicyName: !Ref PolicyName}}]
IAM::UserToGroupAddition:
  contributes: [{to: AWS::IAM::User, by: Users, at: Groups, element: !Ref GroupName, declares: true}]
ImageBuilder::*Recipe:
  ordered: [Components]
ImageBuilder::Image:
  defaults:
    EnhancedImageMetadataEnabled: true
    ImageTestsConfiguration: {ImageTestsEnabled: true, TimeoutMinutes: 720}
ImageBuilder::ImagePipeline:
  defaults:
    EnhancedImageMetadataEnabled: true
    ImageTestsConfiguration: {ImageTestsEnabled: true, TimeoutMinutes: 720}
ImageBuilder::InfrastructureConfiguration:
  defaults: {TerminateInstanceOnFailure: true}
InternetMonitor::Monitor:
  defaults: {HealthEventsConfig.*ScoreThreshold: 95}
IoT::Authorizer:
  defaults: {Status: !OneOf [ACTIVE, INACTIVE]}
IoT::DomainConfiguration:
  defaults:
    ServiceType: DATA
    DomainConfigurationStatus: ENABLED
    TlsConfig.SecurityPolicy: !Like "IoTSecurityPolicy_*"
IoT::ProvisioningTemplate:
  defaults: {TemplateType: FLEET_PROVISIONING, Enabled: false}
IoT::RoleAlias:
  defaults: {CredentialDurationSeconds: 3600}
IoT::TopicRule:
  defaults: {TopicRulePayload.AwsIotSqlVersion: 2015-10-08}
IVS::Channel:
  defaults: {LatencyMode: LOW, Type: STANDARD}
IVSChat::Room:
  defaults: {MaximumMessageRatePerSecond: 10, MaximumMessageLength: 500}
KafkaConnect::Connector:
  secret: [ConnectorConfiguration]
Kendra::Index:
  defaults: {Edition: ENTERPRISE_EDITION, UserContextPolicy: ATTRIBUTE_FILTER}
  chosen: [DocumentMetadataConfigurations]
  partial: [DocumentMetadataConfigurations]
Kinesis::Stream:
  defaults:
    MaxRecordSizeInKiB: 1024
    RetentionPeriodHours: 24
    StreamModeDetails.StreamMode: PROVISIONED
    ShardCount: !If [StreamModeDetails.StreamMode, ON_DEMAND, 4, 1]
KinesisAnalyticsV2::Application:
  defaults: {ApplicationMode: STREAMING}
  chosen: [ApplicationMaintenanceConfiguration, ApplicationConfiguration.FlinkApplicationConfiguration]
KinesisFirehose::DeliveryStream:
  defaults:
    DeliveryStreamType: DirectPut
    "**":
      BufferingHints: {IntervalInSeconds: 300, SizeInMBs: !OneOf [5, 64, 128]}
      CompressionFormat: UNCOMPRESSED
      NoEncryptionConfig: NoEncryption
      RetryOptions.DurationInSeconds: !OneOf [300, 3600]
      S3BackupMode: !OneOf [Disabled, FailedDataOnly, FailedDocumentsOnly, FailedEventsOnly]
  chosen: ["**.Processors[*].Parameters"]
  partial: ["**.Processors[*].Parameters"]
KinesisVideo::SignalingChannel:
  defaults: {Type: SINGLE_MASTER, MessageTtlSeconds: 60}
KinesisVideo::Stream:
  defaults: {StreamStorageConfiguration.DefaultStorageTier: HOT}
KMS::*Key:
  ownPolicy: [KeyPolicy]
  defaults:
    Enabled: true
    KeySpec: SYMMETRIC_DEFAULT
    KeyUsage: ENCRYPT_DECRYPT
    Origin: AWS_KMS
    RotationPeriodInDays: 365
Lambda::CodeSigningConfig:
  defaults: {CodeSigningPolicies.UntrustedArtifactOnDeployment: Warn}
Lambda::EventInvokeConfig:
  defaults: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 21600}
Lambda::EventSourceMapping:
  defaults:
    Enabled: true
    BatchSize: !If [EventSourceArn, "arn:*:sqs:*", 10, 100]
    MaximumRecordAgeInSeconds: -1
    MaximumRetryAttempts: -1
    ParallelizationFactor: 1
  chosen: ["*KafkaEventSourceConfig.ConsumerGroupId"]
Lambda::Function:
  defaults:
    Architectures: [x86_64]
    EphemeralStorage.Size: 512
    LoggingConfig: {LogFormat: Text, ApplicationLogLevel: INFO, SystemLogLevel: INFO}
    MemorySize: 128
    PackageType: Zip
    RecursiveLoop: Terminate
    ReservedConcurrentExecutions: null
    Timeout: 3
    TracingConfig.Mode: PassThrough
  chosen: [CodeSha256]
  ordered: [Layers]
  unreturned: [Code]
  returned: [ReservedConcurrentExecutions]
Lambda::LayerVersion:
  sets: [CompatibleRuntimes, CompatibleArchitectures]
Lambda::Permission:
  generatedId: true
Lambda::Url:
  defaults: {InvokeMode: BUFFERED}
Lambda::Version:
  chosen: [CodeSha256, Description]
Lightsail::Database:
  defaults: {BackupRetention: true}
Lightsail::Instance:
  defaults: {KeyPairName: LightsailDefaultKeyPair}
  chosen: [Hardware, Networking]
  moving: [State]
Location::*:
  defaults:
    PricingPlan: RequestBasedUsage
    PositionFiltering: TimeBased
    DataSourceConfiguration.IntendedUse: SingleUse
Logs::AccountPolicy:
  defaults: {Scope: ALL}
Logs::Delivery:
  chosen: [RecordFields]
Logs::DeliveryDestination:
  chosen: [DeliveryDestinationType]
Logs::LogAnomalyDetector:
  defaults: {AnomalyVisibilityTime: 21, EvaluationFrequency: !OneOf [FIVE_MIN, FIFTEEN_MIN]}
Logs::LogGroup:
  defaults: {RetentionInDays: !If [LogGroupClass, DELIVERY, !OneOf [1, 2], null]}
  returned: [RetentionInDays, KmsKeyId]
Logs::QueryDefinition:
  defaults: {QueryLanguage: CWLI}
  sets: [LogGroupNames]
Logs::SubscriptionFilter:
  defaults: {Distribution: ByLogStream}
Macie::Session:
  defaults: {FindingPublishingFrequency: SIX_HOURS}
MediaConvert::*:
  defaults: {PricingPlan: ON_DEMAND, StatusUpdateInterval: SECONDS_60}
MemoryDB::ACL:
  guarded: [UserNames]
  sets: [UserNames]
MemoryDB::Cluster:
  defaults: {Port: 6379, TLSEnabled: true, NumShards: 1, NumReplicasPerShard: 1, Engine: redis}
  chosen: [ClusterEndpoint]
MSK::Cluster:
  defaults: {StorageMode: LOCAL, EncryptionInfo.EncryptionInTransit: {ClientBroker: TLS, InCluster: true}}
  chosen: [BrokerNodeGroupInfo.SecurityGroups, BrokerNodeGroupInfo.StorageInfo, EncryptionInfo.EncryptionAtRest]
MSK::ServerlessCluster:
  chosen: ["VpcConfigs[*].SecurityGroups"]
MWAA::Environment:
  defaults:
    EnvironmentClass: mw1.small
    MaxWorkers: 10
    MinWorkers: 1
    Schedulers: 2
    M*Webservers: 2
    EndpointManagement: SERVICE
  chosen: [AirflowVersion, LoggingConfiguration]
Neptune::*:
  defaults: {BackupRetentionPeriod: 1, DBPort: 8182}
  chosen: [KmsKeyId]
  caseless: ["*Identifier", "*GroupName"]
NeptuneGraph::Graph:
  defaults: {ReplicaCount: 1, DeletionProtection: true}
NetworkFirewall::*:
  defaults: {"**.RuleOrder": DEFAULT_ACTION_ORDER, "**.StreamExceptionPolicy": DROP}
OpenSearchServerless::Collection:
  defaults: {StandbyReplicas: ENABLED, Type: TIMESERIES}
OpenSearchService::Domain:
  defaults:
    AdvancedOptions:
      override_main_response_version: false
      'rest\.action\.multi\.allow_explicit_index': true
      'indices\.fielddata\.cache\.size': 20
      'indices\.query\.bool\.max_clause_count': 1024
    ClusterConfig: {InstanceCount: 1, DedicatedMasterCount: 3, ZoneAwarenessConfig.AvailabilityZoneCount: 2}
    DeploymentStrategyOptions.DeploymentStrategy: CapacityOptimized
    DomainEndpointOptions.TLSSecurityPolicy: !Like "Policy-Min-TLS-1-*-2019-07"
    EBSOptions: {VolumeType: !OneOf [gp2, gp3], Iops: 3000, Throughput: 125}
  chosen: [OffPeakWindowOptions, EncryptionAtRestOptions.KmsKeyId]
Organizations::Policy:
  guarded: [TargetIds]
Pipes::Pipe:
  defaults: {DesiredState: RUNNING}
RAM::ResourceShare:
  defaults: {AllowExternalPrincipals: true}
  chosen: [PermissionArns]
  sets: [Principals]
RDS::*:
  caseless: ["*Identifier", "*GroupName", Family, EngineName]
RDS::DBCluster:
  defaults:
    AllocatedStorage: 1
    BackupRetentionPeriod: 1
    EngineLifecycleSupport: open-source-rds-extended-support
    EngineMode: provisioned
    PerformanceInsightsRetentionPeriod: 7
    Port: !If [Engine, "*postgres*", 5432, 3306]
    ScalingConfiguration:
      AutoPause: true
      SecondsUntilAutoPause: 300
      SecondsBeforeTimeout: 300
      TimeoutAction: RollbackCapacityChange
    ServerlessV2ScalingConfiguration.SecondsUntilAutoPause: 300
    StorageType: aurora
  chosen: [KmsKeyId, PerformanceInsightsKmsKeyId, MasterUserSecret]
RDS::DBInstance:
  defaults:
    BackupRetentionPeriod: !If [SourceDBInstanceIdentifier, "*", 0, 1]
    BackupTarget: region
    EngineLifecycleSupport: open-source-rds-extended-support
    LicenseModel: !OneOf [general-public-license, postgresql-license, license-included, bring-your-own-license]
    PerformanceInsightsRetentionPeriod: 7
    Port: !If [Engine, "*postgres*", 5432, !If [Engine, "oracle*", 1521, !If [Engine, "sqlserver*", 1433, 3306]]]
    PromotionTier: 1
    NcharCharacterSetName: AL16UTF16
    PubliclyAccessible:
      !If [DBClusterIdentifier, "*", false, !IfDeclared [DBSubnetGroupName, false, !If [DBSubnetGroupName, default, true, false]]]
    StorageThroughput: !OneOf [0, 125, 500]
    StorageType: !OneOf [gp2, gp3, aurora]
    Iops: !OneOf [3000, 12000]
  chosen:
    - AllocatedStorage
    - CACertificateIdentifier
    - CharacterSetName
    - DBSubnetGroupName
    - KmsKeyId
    - MasterUserSecret
    - PerformanceInsightsKMSKeyId
    - VPCSecurityGroups
  renamed: {VPCSecurityGroups: VpcSecurityGroupIds}
RDS::DBProxy:
  defaults: {IdleClientTimeout: 1800}
RDS::DBProxyEndpoint:
  defaults: {TargetRole: READ_WRITE}
RDS::DBProxyTargetGroup:
  defaults:
    ConnectionPoolConfigurationInfo:
      MaxConnectionsPercent: 100
      MaxIdleConnectionsPercent: 50
      ConnectionBorrowTimeout: 120
RDS::EventSubscription:
  sets: [EventCategories]
RDS::GlobalCluster:
  defaults: {EngineLifecycleSupport: open-source-rds-extended-support}
RDS::OptionGroup:
  chosen: ["OptionConfigurations[*].OptionSettings", "OptionConfigurations[*].Port"]
  partial: ["OptionConfigurations[*].OptionSettings"]
Redshift::Cluster:
  defaults:
    AllowVersionUpgrade: true
    AutomatedSnapshotRetentionPeriod: 1
    AvailabilityZoneRelocationStatus: !OneOf [enabled, disabled]
    ClusterVersion: "1.0"
    Encrypted: true
    MaintenanceTrackName: current
    ManualSnapshotRetentionPeriod: -1
    NumberOfNodes: 1
    Port: 5439
  chosen: [Endpoint]
  caseless: [ClusterIdentifier]
Redshift::ClusterParameterGroup:
  caseless: [ParameterGroupName]
Redshift::EventSubscription:
  defaults: {Severity: INFO}
  sets: [EventCategories]
RedshiftServerless::Namespace:
  defaults: {DbName: dev}
  moving: [Namespace]
RedshiftServerless::Workgroup:
  defaults: {Port: 5439, BaseCapacity: 128, TrackName: current}
  chosen: [ConfigParameters, SubnetIds]
  partial: [ConfigParameters]
  moving: [Workgroup]
  keys: {ConfigParameters: [ParameterKey]}
ResourceExplorer2::View:
  defaults: {Scope: !Like "arn:*:iam::*:root"}
RolesAnywhere::Profile:
  defaults: {DurationSeconds: 3600}
  chosen: [AttributeMappings]
Route53::*:
  caseless: ["**.Name", "**.DNSName"]
  sets: ["**.ResourceRecords"]
Route53::HealthCheck:
  defaults:
    HealthCheckConfig:
      RequestInterval: 30
      FailureThreshold: 3
      EnableSNI: !If [HealthCheckConfig.Type, "HTTPS*", true, false]
      Port: !OneOf [80, 443]
Route53::HostedZone:
  guarded: [VPCs]
  sets: [VPCs]
Route53::RecordSetGroup:
  keys: {RecordSets: [Name, Type, SetIdentifier]}
Route53Resolver::FirewallRuleGroup:
  defaults: {"FirewallRules[*].FirewallDomainRedirectionAction": INSPECT_REDIRECTION_DOMAIN}
Route53Resolver::ResolverEndpoint:
  defaults: {Protocols: [Do53]}
  chosen: ["IpAddresses[*].Ip"]
Route53Resolver::ResolverRule:
  defaults: {"TargetIps[*]": {Port: 53, Protocol: Do53}}
  sets: [TargetIps]
RUM::AppMonitor:
  defaults: {Platform: Web, AppMonitorConfiguration.SessionSampleRate: 0.1}
S3::AccessPoint:
  defaults: {PublicAccessBlockConfiguration.*: true}
S3::Bucket:
  moving: [DualStackDomainName, WebsiteURL]
  defaults:
    AccelerateConfiguration.AccelerationStatus: Suspended
    VersioningConfiguration.Status: Suspended
    PublicAccessBlockConfiguration.*: true
    OwnershipControls.Rules: [{ObjectOwnership: BucketOwnerEnforced}]
    BucketEncryption:
      ServerSideEncryptionConfiguration: !OneOf
        - [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
        - [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}, BlockedEncryptionTypes: {EncryptionType: [SSE-C]}}]
        - [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}, BlockedEncryptionTypes: {EncryptionType: [NONE]}}]
      "ServerSideEncryptionConfiguration[*].BlockedEncryptionTypes.EncryptionType": !OneOf [[SSE-C], [NONE]]
    LifecycleConfiguration.TransitionDefaultMinimumObjectSize:
      !OneOf [all_storage_classes_128K, varies_by_storage_class]
  chosen: ["*Configuration.*Rules[*].Id"]
  guarded: ["*Configuration.Rules", CorsConfiguration.CorsRules]
  caseless: ["NotificationConfiguration.**.Rules[*].Name"]
  unreturned: [AccessControl]
S3::MultiRegionAccessPoint:
  defaults: {PublicAccessBlockConfiguration.*: true}
S3Express::DirectoryBucket:
  chosen: [BucketEncryption]
S3Tables::Table:
  defaults:
    Compaction: {Status: enabled, TargetFileSizeMB: 512}
    SnapshotManagement: {Status: enabled, MinSnapshotsToKeep: 1, MaxSnapshotAgeHours: 120}
S3Tables::TableBucket:
  defaults: {UnreferencedFileRemoval: {Status: Enabled, UnreferencedDays: 3, NoncurrentDays: 10}}
SageMaker::Domain:
  defaults: {AppNetworkAccessType: PublicInternetOnly, DefaultUserSettings.StudioWebPortal: ENABLED}
  chosen: [DefaultUserSettings.DefaultLandingUri, DefaultUserSettings.SpaceStorageSettings]
SageMaker::EndpointConfig:
  defaults: {"ProductionVariants[*].InitialVariantWeight": 1}
  chosen: ["ProductionVariants[*].VolumeSizeInGB"]
SageMaker::Model:
  defaults: {"**.Mode": SingleModel}
  secret: ["**.Environment"]
SageMaker::NotebookInstance:
  defaults: {VolumeSizeInGB: 5, DirectInternetAccess: Enabled, RootAccess: Enabled}
  chosen: [PlatformIdentifier, InstanceMetadataServiceConfiguration]
Scheduler::Schedule:
  arn: schedule/
  groupedBy: GroupName
  defaults: {State: ENABLED, Target.RetryPolicy: {MaximumEventAgeInSeconds: 86400, MaximumRetryAttempts: 185}}
SecretsManager::RotationSchedule:
  chosen: [RotationRules.AutomaticallyAfterDays]
SecurityHub::AutomationRule:
  defaults: {RuleStatus: ENABLED}
SecurityHub::Hub:
  defaults: {ControlFindingGenerator: SECURITY_CONTROL, AutoEnableControls: true}
ServiceCatalog::CloudFormationProduct:
  defaults: {ProductType: CLOUD_FORMATION_TEMPLATE, "ProvisioningArtifactParameters[*].Type": CLOUD_FORMATION_TEMPLATE}
ServiceDiscovery::*DnsNamespace:
  defaults: {Properties.DnsProperties.SOA.TTL: !OneOf [15, 60]}
ServiceDiscovery::Service:
  defaults: {Type: !OneOf [DNS_HTTP, HTTP], DnsConfig.RoutingPolicy: MULTIVALUE}
SES::ConfigurationSet:
  defaults: {SendingOptions.SendingEnabled: true, DeliveryOptions.TlsPolicy: OPTIONAL}
SES::EmailIdentity:
  defaults:
    DkimAttributes.SigningEnabled: !If [EmailIdentity, "*@*", false, true]
    DkimSigningAttributes.NextSigningKeyLength: RSA_2048_BIT
    FeedbackAttributes.EmailForwardingEnabled: true
    MailFromAttributes.BehaviorOnMxFailure: USE_DEFAULT_VALUE
SES::ReceiptRule:
  defaults: {Rule.TlsPolicy: Optional}
  ordered: [Rule.Actions]
Signer::SigningProfile:
  defaults: {SignatureValidityPeriod: {Type: MONTHS, Value: 135}}
SNS::Subscription:
  defaults: {FilterPolicyScope: MessageAttributes}
  sets: [FilterPolicy.**]
  contributes:
    - {to: AWS::SNS::Topic, by: TopicArn, at: Subscription, element: {Protocol: !Ref Protocol, Endpoint: !Ref Endpoint}}
SNS::Topic:
  defaults: {SignatureVersion: 1, TracingConfig: PassThrough, FifoThroughputScope: Topic}
  guarded: [Subscription]
  sets: [Subscription]
SQS::Queue:
  defaults:
    DeduplicationScope: queue
    FifoThroughputLimit: perQueue
    KmsDataKeyReusePeriodSeconds: 300
    MaximumMessageSize: !OneOf [262144, 1048576]
    MessageRetentionPeriod: 345600
    SqsManagedSseEnabled: !If [KmsMasterKeyId, "*", false, true]
    VisibilityTimeout: 30
  returned: [KmsMasterKeyId]
SSM::*:
  usual: {DocumentVersion: $DEFAULT}
  ordered: ["**.mainSteps", "**.Choices"]
SSM::Association:
  defaults: {SyncCompliance: AUTO, ComplianceSeverity: UNSPECIFIED}
SSM::Document:
  defaults: {DocumentFormat: JSON, DocumentType: Command}
SSM::Parameter:
  defaults: {DataType: text}
  secret: [Value]
SSM::PatchBaseline:
  defaults:
    OperatingSystem: WINDOWS
    ApprovedPatchesComplianceLevel: UNSPECIFIED
    RejectedPatchesAction: ALLOW_AS_DEPENDENCY
SSO::PermissionSet:
  defaults: {SessionDuration: PT1H}
  guarded: [ManagedPolicies]
StepFunctions::StateMachine:
  ordered: ["**.Choices"]
  defaults: {StateMachineType: STANDARD}
StepFunctions::StateMachineVersion:
  chosen: [StateMachineRevisionId]
Synthetics::Canary:
  defaults: {"*RetentionPeriod": 31, ProvisionedResourceCleanup: AUTOMATIC, RunConfig.EphemeralStorage: 1024}
  chosen: [RunConfig.TimeoutInSeconds, RunConfig.MemoryInMB]
Timestream::Database:
  chosen: [KmsKeyId]
Timestream::Table:
  defaults: {RetentionProperties: {MemoryStoreRetentionPeriodInHours: 6, MagneticStoreRetentionPeriodInDays: 73000}}
  chosen: [Schema]
Transfer::Server:
  defaults:
    Domain: S3
    EndpointType: PUBLIC
    IdentityProviderType: SERVICE_MANAGED
    Protocols: [SFTP]
    ProtocolDetails.TlsSessionResumptionMode: ENFORCED
    SecurityPolicyName: !Like "TransferSecurityPolicy-20*"
Transfer::User:
  defaults: {HomeDirectoryType: PATH}
  guarded: [SshPublicKeys]
VpcLattice::*:
  defaults:
    "**.TargetGroups[*].Weight": 100
    Ipv4AddressesPerEni: 16
    ResourceConfigDnsResolution: PUBLIC
    ServiceNetworkLogType: SERVICE
    SharingConfig.enabled: true
  chosen: [DnsEntry, Config.HealthCheck]
WAFv2::*:
  moving: [LockToken]
  defaults:
    "**.RateBasedStatement.EvaluationWindowSec": 300
    OnSourceDDoSProtectionConfig.ALBLowReputationMode: ACTIVE_UNDER_DDOS
  guarded: [Rules]
  caseless: ["**.SingleHeader.Name", "**.SingleQueryArgument.Name"]
  sets: [RegularExpressionList, "**.CountryCodes"]
WorkSpaces::Workspace:
  chosen: [WorkspaceProperties]
XRay::SamplingRule:
  defaults: {SamplingRule.Version: 1}
